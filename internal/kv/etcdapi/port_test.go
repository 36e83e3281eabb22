package etcdapi

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/testing/testkit"
)

// alsoServe runs serve on l until the test ends, and returns l's address.
func (m testMember) alsoServe(ctx context.Context, t *testing.T, serve func(net.Listener) error, l net.Listener) string {
	served := make(chan error, 1)
	go func() { served <- serve(l) }()
	t.Cleanup(func() { testkit.Same(t, "stopping", errors.Join(m.server.Shutdown(ctx), <-served), nil) })
	return l.Addr().String()
}

func TestEveryRouteIsBehindTheListenersTLS(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{Web: Web{Pprof: true}})
	dir, ca := t.TempDir(), x509.NewCertPool()
	testkit.Value(pki.Make(dir, []pki.Holder{{Name: "n", Hosts: []string{"127.0.0.1"}}}, time.Now()))
	ca.AppendCertsFromPEM(testkit.Value(os.ReadFile(dir + "/ca.crt")))
	certs := []tls.Certificate{testkit.Value(tls.LoadX509KeyPair(dir+"/n.crt", dir+"/n.key"))}
	addr := m.alsoServe(ctx, t, m.server.Serve, tls.NewListener(listen(), &tls.Config{
		Certificates: certs, ClientCAs: ca, ClientAuth: tls.RequireAndVerifyClientCert, NextProtos: []string{"http/1.1", "h2"},
	}))
	client := func(certs []tls.Certificate, offerH2 bool) *http.Client {
		config := &tls.Config{RootCAs: ca, Certificates: certs, ServerName: "127.0.0.1"}
		return &http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: offerH2, DisableKeepAlives: true}}
	}
	for path, body := range map[string]string{"/metrics": "", "/version": "", "/health": "", "/livez": "", "/readyz": "", "/debug/pprof/cmdline": "", "/v3/kv/put": `{"key":"aw=="}`} {
		for _, offerH2 := range []bool{false, true} {
			testkit.Same(t, path, testkit.Value(fetch(ctx, client(certs, offerH2), "https://"+addr+path, body, "Host", "any.example"))[:3], "200")
			testkit.Same(t, path+" refused without a certificate", second(fetch(ctx, client(nil, offerH2), "https://"+addr+path, body)) != nil, true)
		}
	}
	testkit.Same(t, "plain HTTP", testkit.Value(fetch(ctx, oneShot, "http://"+addr+"/health", "")), "400 synod: this port uses TLS; use https://\n")
	secure := testkit.Value(clientv3.New(clientv3.Config{Endpoints: []string{"https://" + addr}, TLS: &tls.Config{RootCAs: ca, Certificates: certs}, Logger: zap.NewNop()}))
	defer func() { _ = secure.Close() }()
	testkit.Same(t, "writes, read by gRPC", testkit.Value(secure.Get(ctx, "k")).Kvs[0].Version, 2)
}

func TestTheMetricsListenerGivesNoData(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{Web: Web{Pprof: true}})
	addr := m.alsoServe(ctx, t, m.server.ServeMetrics, listen())
	for path, want := range map[string]string{"/metrics": "200", "/health": "200", "/livez": "200", "/readyz": "200", "/debug/pprof/": "404"} {
		testkit.Same(t, path, testkit.Value(fetch(ctx, oneShot, "http://"+addr+path, ""))[:3], want)
	}
	testkit.Same(t, "a range", testkit.Value(fetch(ctx, oneShot, "http://"+addr+"/v3/kv/range", `{"key":"aw=="}`))[:3], "404")
	conn := dialUntilDone(ctx, t, addr)
	testkit.Value(io.WriteString(conn, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))
	answer := make([]byte, len("HTTP/1.1 4"))
	testkit.Value(io.ReadFull(conn, answer))
	testkit.Same(t, "gRPC", string(answer), "HTTP/1.1 4")
}

func TestOddConnectionsHoldNobodyUp(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	silent, halting := m.dial(ctx, t), m.dial(ctx, t)
	testkit.Value(io.WriteString(halting, "G"))
	testkit.Same(t, "another client", m.fetch(ctx, "/health", ""), healthy)
	testkit.Value(io.WriteString(halting, "ET /livez HTTP/1.0\r\n\r\n"))
	contains(t, string(testkit.Value(io.ReadAll(halting))), "HTTP/1.0 200 OK")

	testkit.Same(t, "large headers", m.fetch(ctx, "/health", "", "Padding", strings.Repeat("x", 2*httpserve.DefaultMaxHeaderBytes))[:3], "431")
	err := tls.Client(m.dial(ctx, t), &tls.Config{ServerName: "127.0.0.1"}).Handshake()
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	testkit.Same(t, "TLS is told that the port is plain", plain, true)

	testkit.Same(t, "shutdown", m.server.Shutdown(ctx), nil)
	testkit.Same(t, "the silent one", second(silent.Read(make([]byte, 1))), io.EOF)
}

func TestHTTPConnectionsAreBoundedApartFromGRPCAndProbes(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{MaxHTTPConns: 1})
	probes := m.alsoServe(ctx, t, m.server.ServeMetrics, listen())
	last := m.dial(ctx, t)
	openJSONWatch(t, last)
	testkit.Same(t, "one too many is refused", second(fetch(ctx, oneShot, m.Endpoints()[0]+"/health", "")) != nil, true)
	testkit.Same(t, "gRPC", second(m.Put(ctx, "other", "")), nil)
	testkit.Same(t, "a probe", testkit.Value(fetch(ctx, oneShot, "http://"+probes+"/health", "")), healthy)
	testkit.Same(t, "closing", last.Close(), nil)
	testkit.Eventually(t, "its room coming back", func() bool {
		next, _ := fetch(ctx, oneShot, m.Endpoints()[0]+"/health", "")
		return next == healthy
	})
}
