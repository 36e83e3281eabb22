package etcdapi

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/testing/testkit"
)

// alsoServe runs serve on l until the test ends, and returns l's address.
func (m testMember) alsoServe(ctx context.Context, t *testing.T, serve func(net.Listener) error, l net.Listener) string {
	served := make(chan error, 1)
	go func() { served <- serve(l) }()
	t.Cleanup(func() { testkit.Same(t, "stopping", errors.Join(m.server.Shutdown(ctx), <-served), nil) })
	return l.Addr().String()
}

// serveTLS runs serve on a port that demands a certificate, and returns what a client needs.
func (m testMember) serveTLS(ctx context.Context, t *testing.T, serve func(net.Listener) error) (addr string, client *tls.Config) {
	dir, ca := t.TempDir(), x509.NewCertPool()
	testkit.Value(pki.Make(dir, []pki.Holder{{Name: "n", Hosts: []string{"127.0.0.1"}}}, time.Now()))
	files := pki.FilesIn(dir, "n")
	ca.AppendCertsFromPEM(testkit.Value(os.ReadFile(files.CA)))
	addr = m.alsoServe(ctx, t, serve, testkit.Value(pki.ForClients(files, pki.Policy{}, m.server.cfg.Logger)).Listen(listen()))
	return addr, &tls.Config{RootCAs: ca, ServerName: "127.0.0.1", Certificates: []tls.Certificate{testkit.Value(tls.LoadX509KeyPair(files.Cert, files.Key))}}
}

// offering returns a client that offers these protocols, and demands the first.
func offering(t *testing.T, config *tls.Config, protocols ...string) *http.Client {
	transport := &http.Transport{TLSClientConfig: config.Clone(), Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(slices.Contains(protocols, "http/1.1"))
	transport.Protocols.SetHTTP2(slices.Contains(protocols, "h2"))
	transport.TLSClientConfig.NextProtos = protocols
	transport.TLSClientConfig.VerifyConnection = func(s tls.ConnectionState) error {
		if s.NegotiatedProtocol != protocols[0] {
			return fmt.Errorf("the server chose %q", s.NegotiatedProtocol)
		}
		return nil
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func dialGRPC(t *testing.T, addr string, security credentials.TransportCredentials) *grpc.ClientConn {
	conn := testkit.Value(grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(security)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestEveryRouteIsBehindTheListenersTLS(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{Web: Web{Pprof: true}})
	addr, certified := m.serveTLS(ctx, t, m.server.Serve)
	anonymous := certified.Clone()
	anonymous.Certificates = nil
	for _, offered := range [][]string{{"http/1.1"}, {"h2", "http/1.1"}, {"h2"}} {
		client := offering(t, certified, offered...)
		for path, body := range map[string]string{"/metrics": "", "/version": "", "/health": "", "/livez": "", "/readyz": "", "/debug/pprof/cmdline": "", "/v3/kv/put": `{"key":"aw=="}`} {
			what := fmt.Sprint(path, offered)
			testkit.Same(t, what, testkit.Value(fetch(ctx, client, "https://"+addr+path, body, "Host", "any.example"))[:3], "200")
			testkit.Same(t, what+" from another origin", testkit.Value(fetch(ctx, client, "https://"+addr+path, body, "Origin", "https://other.example"))[:3], "403")
		}
		testkit.Same(t, "refused without a certificate", second(fetch(ctx, offering(t, anonymous, offered...), "https://"+addr+"/health", "")) != nil, true)
	}
	testkit.Same(t, "plain HTTP", testkit.Value(fetch(ctx, oneShot, "http://"+addr+"/health", "")), "400 synod: this port uses TLS; use https://\n")
	secure := pb.NewKVClient(dialGRPC(t, addr, credentials.NewTLS(certified)))
	testkit.Same(t, "writes, read by gRPC", testkit.Value(secure.Range(ctx, &pb.RangeRequest{Key: []byte("k")})).Kvs[0].Version, 3)

	probes, certified := m.serveTLS(ctx, t, m.server.ServeMetrics)
	testkit.Same(t, "a probe", testkit.Value(fetch(ctx, offering(t, certified, "h2"), "https://"+probes+"/health", "")), healthy)
}

// A proxy offers both protocols, and sends calls of both kinds on one connection.
func TestOneConnectionCarriesGRPCAndJSON(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	addr, config := m.serveTLS(ctx, t, m.server.Serve)
	client := offering(t, config, "h2", "http/1.1")
	const framedPut = "\x00\x00\x00\x00\x03\x0a\x01k"
	for range 2 {
		testkit.Same(t, "gRPC", testkit.Value(fetch(ctx, client, "https://"+addr+pb.KV_Put_FullMethodName, framedPut, "Content-Type", "application/grpc"))[:3], "200")
		testkit.Same(t, "JSON", testkit.Value(fetch(ctx, client, "https://"+addr+"/v3/kv/put", `{"key":"aw=="}`)), "200 {H}")
	}
	testkit.Same(t, "writes", testkit.Value(m.Get(ctx, "k")).Kvs[0].Version, 4)

	config.NextProtos = []string{"h2", "http/1.1"}
	conn := dialGRPC(t, addr, credentials.NewTLS(config))
	kv, watch := pb.NewKVClient(conn), testkit.Value(pb.NewWatchClient(conn).Watch(ctx))
	testkit.Same(t, "an error", second(kv.Put(ctx, &pb.PutRequest{})), rpctypes.ErrGRPCEmptyKey)
	for _, key := range []string{"a", "b"} {
		create(t, watch, &pb.WatchCreateRequest{Key: []byte(key)})
		testkit.Value(kv.Put(ctx, &pb.PutRequest{Key: []byte(key), Value: make([]byte, 1<<20)}))
		testkit.Same(t, "the size of an event", len(testkit.Value(watch.Recv()).Events[0].Kv.Value), 1<<20)
	}
	testkit.Same(t, "shutdown", m.server.Shutdown(ctx), nil)
	testkit.Same(t, "the last word", second(watch.Recv()), rpctypes.ErrGRPCStopped)
}

func TestARelayedConnectionStandsForItsClient(t *testing.T) {
	server, client := netserve.NewHandoff(t.Context(), nil), tls.Server(nil, nil)
	testkit.Value(dialInMemory(t.Context(), server, netserve.Rewind(client, nil)))
	testkit.Same(t, "it is the client's", netserve.Accepted(testkit.Value(server.Accept())) == client, true)
}

func TestTheMetricsListenerGivesNoData(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{Web: Web{Pprof: true}})
	addr := m.alsoServe(ctx, t, m.server.ServeMetrics, listen())
	for path, want := range map[string]string{"/metrics": "200", "/health": "200", "/livez": "200", "/readyz": "200", "/debug/pprof/": "404"} {
		testkit.Same(t, path, testkit.Value(fetch(ctx, oneShot, "http://"+addr+path, ""))[:3], want)
	}
	testkit.Same(t, "a range", testkit.Value(fetch(ctx, oneShot, "http://"+addr+"/v3/kv/range", `{"key":"aw=="}`))[:3], "404")
	_, err := pb.NewKVClient(dialGRPC(t, addr, insecure.NewCredentials())).Range(ctx, &pb.RangeRequest{Key: []byte("k")})
	testkit.Same(t, "gRPC", status.Code(err), codes.Unimplemented)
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
