package deploy

import (
	"crypto/rand"
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

// An apiServer is a kube-apiserver that keeps its address and keys from one start
// to the next.
type apiServer struct {
	*daemon // the latest run
	shell   shell
	port    int
	token   string
}

func newAPIServer(t *testing.T) *apiServer {
	dir := t.TempDir()
	a := &apiServer{port: freePorts(t, 1), token: rand.Text()}
	a.shell = shell{dir: dir, env: []string{"HOME=" + dir, "KUBECONFIG=/dev/null"}}
	a.shell.run(t, "openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "key")
	a.shell.run(t, "openssl", "req", "-x509", "-new", "-key", "key", "-subj", "/CN=test",
		"-addext", "subjectAltName=IP:127.0.0.1", "-days", "1", "-out", "crt")
	write(t, filepath.Join(dir, "tokens"), a.token+",admin,1,system:masters\n")
	return a
}

func (a *apiServer) url() string { return "https://" + testcluster.Loopback(a.port) }

// start runs the server on a store, and waits until it is ready.
func (a *apiServer) start(t *testing.T, endpoints []string) {
	t.Helper()
	a.daemon = a.shell.start(t, "kube-apiserver", "kube-apiserver",
		"--etcd-servers=http://"+strings.Join(endpoints, ",http://"),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--external-hostname=127.0.0.1",
		"--secure-port="+strconv.Itoa(a.port), "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.77.0.0/24",
		"--cert-dir=.", "--tls-cert-file=crt", "--tls-private-key-file=key",
		"--service-account-key-file=key", "--service-account-signing-key-file=key", "--service-account-issuer="+a.url(),
		"--token-auth-file=tokens", "--authorization-mode=RBAC",
		"--watch-cache-sizes=secrets#0",           // so a watch of secrets reaches the store itself
		"--feature-gates=APIServerIdentity=false") // or it rewrites a lease of its own every ten seconds
	eventually(t, func() error {
		_, err := a.shell.try(t, "curl", "-fsS", "--noproxy", "*", "--cacert", "crt", "--oauth2-bearer", a.token, a.url()+"/readyz")
		return err
	}, a.daemon)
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
