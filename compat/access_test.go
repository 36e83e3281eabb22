package compat

import (
	"crypto/tls"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/testing/testcluster"
)

// fetches reports whether a URL answers 200. It posts to the JSON routes.
func fetches(t *testing.T, transport *http.Transport, url string) bool {
	defer transport.CloseIdleConnections()
	method, body := http.MethodGet, ""
	if strings.Contains(url, "/v3/") {
		method, body = http.MethodPost, `{"key":"aw=="}`
	}
	request, err := http.NewRequestWithContext(bounded(t), method, url, strings.NewReader(body))
	must(t, err)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	must(t, response.Body.Close())
	return response.StatusCode == http.StatusOK
}

// routesOpenTo tries each way into a member, whose client, peer and metrics
// ports are in a row. With no config it speaks plain text.
func routesOpenTo(t *testing.T, port int, config *tls.Config) map[string]bool {
	scheme, creds := "http://", insecure.NewCredentials()
	if config != nil {
		scheme, creds = "https://", credentials.NewTLS(config)
	}
	open := map[string]bool{"peer port": isGreeted(t, testcluster.Loopback(port+1), config)}
	get := func(port int, path string) bool {
		return fetches(t, &http.Transport{TLSClientConfig: config.Clone(), ForceAttemptHTTP2: true}, scheme+testcluster.Loopback(port)+path)
	}
	for _, path := range []string{"/v3/kv/range", "/v3/kv/put", "/version", "/health", "/livez", "/readyz", "/metrics", "/debug/pprof/", "/ui/", "/ui/api/keys"} {
		open[path] = get(port, path)
	}
	open["metrics port"] = get(port+2, "/metrics")
	conn, err := grpc.NewClient(testcluster.Loopback(port), grpc.WithTransportCredentials(creds))
	must(t, err)
	_, err = pb.NewKVClient(conn).Range(bounded(t), &pb.RangeRequest{Key: []byte("k")})
	open["gRPC"] = err == nil
	must(t, conn.Close())
	return open
}

// isGreeted reports whether a peer port answers a greeting. That is of no known
// version, which a member answers with its own once the sender is let in.
func isGreeted(t *testing.T, addr string, config *tls.Config) bool {
	const magic = "\x89SYNOD\r\n"
	raw, err := net.Dial("tcp", addr)
	must(t, err)
	defer func() { _ = raw.Close() }()
	must(t, raw.SetDeadline(time.Now().Add(waitTimeout)))
	conn := raw
	if config != nil {
		conn = tls.Client(raw, config)
	}
	_, _ = conn.Write([]byte(magic + "\xff\xff"))
	answer := make([]byte, len(magic))
	_, _ = conn.Read(answer)
	return string(answer) == magic
}

func TestOnlyATrustedCertificateGetsIn(t *testing.T) {
	needSynod(t)
	dir, now, longAgo := t.TempDir(), time.Now(), time.Now().AddDate(-11, 0, 0)
	_, err := pki.Make(dir, nil, longAgo)
	must(t, err)
	issue := func(dir string, at time.Time, name string, hosts ...string) *tls.Certificate {
		_, err := pki.Make(dir, []pki.Holder{{Name: name, Hosts: hosts}}, at)
		must(t, err)
		pair, err := pki.LoadPair(pki.CertFile(dir, name), pki.KeyFile(dir, name))
		must(t, err)
		return &pair
	}
	issue(dir, now, "n1", "127.0.0.1")
	cas, err := pki.LoadPool(pki.CAFile(dir))
	must(t, err)
	showing := func(c *tls.Certificate) *tls.Config {
		return &tls.Config{RootCAs: cas, ServerName: "127.0.0.1",
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c, nil }}
	}
	callers := map[string]*tls.Config{
		"a member":        showing(issue(dir, now, "n2", "127.0.0.1")),
		"a client":        showing(issue(dir, now, "app")),
		"an expired one":  showing(issue(dir, longAgo, "old", "127.0.0.1")),
		"a foreign CA's":  showing(issue(t.TempDir(), now, "n2", "127.0.0.1")),
		"no certificate":  showing(&tls.Certificate{}),
		"no TLS whatever": nil,
	}
	cert, key, ca := pki.CertFile(dir, "n1"), pki.KeyFile(dir, "n1"), pki.CAFile(dir)
	for name, flags := range map[string][]string{
		"certs-dir": {"--certs-dir", dir},
		"etcd's flags": {"--cert-file", cert, "--key-file", key, "--trusted-ca-file", ca, "--client-cert-auth",
			"--peer-cert-file", cert, "--peer-key-file", key, "--peer-trusted-ca-file", ca, "--peer-client-cert-auth"},
	} {
		t.Run(name, func(t *testing.T) {
			port := testcluster.Ports(t, 3)
			url := func(i int) string { return "https://" + testcluster.Loopback(port+i) }
			runProgram(t, exec.Command(subject.Binary, append([]string{"serve", "--name", "n1", "--data-dir", t.TempDir(), "--enable-pprof",
				"--listen-client-urls", url(0), "--listen-peer-urls", url(1), "--listen-metrics-urls", url(2)}, flags...)...)).prints("is ready")
			for who, config := range callers {
				for route, open := range routesOpenTo(t, port, config) {
					if want := who == "a member" || who == "a client" && route != "peer port"; open != want {
						t.Errorf("%s at %s: got in is %v, want %v", who, route, open, want)
					}
				}
			}
		})
	}
}
