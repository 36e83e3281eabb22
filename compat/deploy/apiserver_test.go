package deploy

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

// An apiServer is a kube-apiserver that keeps its address and keys from one start
// to the next.
type apiServer struct {
	*daemon   // the latest run
	shell     shell
	port      int
	token     string
	transport *http.Transport
}

func newAPIServer(t *testing.T) *apiServer {
	dir := t.TempDir()
	a := &apiServer{port: freePorts(t, 1), token: rand.Text()}
	a.shell = shell{dir: dir, env: []string{"HOME=" + dir, "KUBECONFIG=/dev/null"}}
	a.shell.run(t, "openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "key")
	a.shell.run(t, "openssl", "req", "-x509", "-new", "-key", "key", "-subj", "/CN=test",
		"-addext", "subjectAltName=IP:127.0.0.1", "-days", "1", "-out", "crt")
	write(t, filepath.Join(dir, "tokens"), a.token+",admin,1,system:masters\n")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(t, dir, "crt")))
	a.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	t.Cleanup(a.transport.CloseIdleConnections)
	return a
}

func (a *apiServer) url() string { return "https://" + testcluster.Loopback(a.port) }

// start runs the server on a store, and waits until it is ready. A certsDir turns on TLS.
func (a *apiServer) start(t *testing.T, endpoints []string, certsDir string) {
	t.Helper()
	scheme, secure := "http://", []string(nil)
	if certsDir != "" {
		scheme = "https://"
		secure = []string{"--etcd-cafile=" + certsDir + "/ca.crt", "--etcd-certfile=" + certsDir + "/client.crt", "--etcd-keyfile=" + certsDir + "/client.key"}
	}
	a.daemon = a.shell.start(t, "kube-apiserver", slices.Concat([]string{"kube-apiserver",
		"--etcd-servers=" + scheme + strings.Join(endpoints, ","+scheme),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--external-hostname=127.0.0.1",
		"--secure-port=" + strconv.Itoa(a.port), "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.77.0.0/24",
		"--cert-dir=.", "--tls-cert-file=crt", "--tls-private-key-file=key",
		"--service-account-key-file=key", "--service-account-signing-key-file=key", "--service-account-issuer=" + a.url(),
		"--token-auth-file=tokens", "--authorization-mode=RBAC",
		"--watch-cache-sizes=secrets#0",           // so a watch of secrets reaches the store itself
		"--feature-gates=APIServerIdentity=false", // or it rewrites a lease of its own every ten seconds
	}, secure)...)
	eventually(t, func() error {
		_, err := a.call(t, http.MethodGet, "/readyz", "", nil)
		return err
	}, a.daemon)
}

// call makes one request, and decodes its answer into reply unless that is nil.
func (a *apiServer) call(t *testing.T, method, path, body string, reply any) (code int, err error) {
	request, err := http.NewRequestWithContext(bounded(t), method, a.url()+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	content, err := io.ReadAll(response.Body)
	switch err = errors.Join(err, response.Body.Close()); {
	case response.StatusCode >= http.StatusMultipleChoices:
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, content)
	case err == nil && reply != nil:
		err = json.Unmarshal(content, reply)
	}
	return response.StatusCode, err
}

func (a *apiServer) argv(args ...string) []string {
	return append([]string{"kubectl", "--server=" + a.url(), "--certificate-authority=crt", "--token=" + a.token}, args...)
}

func (a *apiServer) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return a.shell.run(t, a.argv(args...)...)
}

// given returns a shell whose programs read input.
func (a *apiServer) given(input string) shell {
	s := a.shell
	s.input = input
	return s
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}
