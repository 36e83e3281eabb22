package compat

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

// kubeadm refuses a loopback address, so it gets one that is only written down.
const kubeadmConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.10}
nodeRegistration: {name: cp1, criSocket: "unix://%[1]s/no.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %[2]s
certificatesDir: %[1]s/pki
etcd: {local: {dataDir: %[1]s/data}}
`

// kubeadmFlags has kubeadm write certificates and etcd's manifest in dir, and
// returns the flags in that.
func kubeadmFlags(t *testing.T, dir string) (flags []string) {
	kubeadm := func(args ...string) string {
		cmd := exec.Command("kubeadm", args...)
		cmd.Env = append(os.Environ(), "KUBEADM_INIT_DRYRUN_DIR="+filepath.Join(dir, "dry"))
		return runProgram(t, cmd).says(`(?s).*`)[0]
	}
	config := filepath.Join(dir, "kubeadm.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, kubeadmConfig, dir, kubeadm("version", "-o", "short")), 0o600))
	for _, name := range []string{"etcd-ca", "etcd-server", "etcd-peer", "apiserver-etcd-client"} {
		kubeadm("init", "phase", "certs", name, "--config", config)
	}
	manifest := kubeadm("init", "phase", "etcd", "local", "--config", config, "--dry-run")
	for _, match := range regexp.MustCompile(`(?m)^ +- (--.*)$`).FindAllStringSubmatch(manifest, -1) {
		flags = append(flags, match[1])
	}
	if !slices.Contains(flags, "--client-cert-auth=true") {
		t.Fatalf("the manifest is not as expected:\n%s", manifest)
	}
	return flags
}

func TestKubeadmManifest(t *testing.T) {
	needSynod(t)
	dir := t.TempDir()
	port := testcluster.Ports(t, 3)
	client, peer, metrics := testcluster.Loopback(port), testcluster.Loopback(port+1), testcluster.Loopback(port+2)
	toLoopback := strings.NewReplacer("192.0.2.10:2379", client, "127.0.0.1:2379", client, "192.0.2.10:2380", peer, "127.0.0.1:2381", metrics)
	var args []string
	for _, flag := range kubeadmFlags(t, dir) {
		args = append(args, toLoopback.Replace(flag))
	}
	pki := filepath.Join(dir, "pki")
	ctl := func(args ...string) *program {
		return etcdctl{"https://" + client}.run(t, append(args, "--cacert", pki+"/etcd/ca.crt",
			"--cert", pki+"/apiserver-etcd-client.crt", "--key", pki+"/apiserver-etcd-client.key")...)
	}

	etcd := filepath.Join(dir, "etcd")
	must(t, os.Symlink(subject.Binary, etcd))
	member := runProgram(t, exec.Command(etcd, args...))
	member.prints(`(?s)has no effect","flag":"--snapshot-count".*ready to serve client requests`)
	ctl("put", "k", "v").says("OK\n")
	for _, probe := range []string{"/livez", "/readyz", "/health?exclude=NOSPACE&serializable=true"} {
		if !fetches(t, &http.Transport{}, "http://"+metrics+probe) {
			t.Errorf("the probe %s fails", probe)
		}
	}
	if err := member.Terminate(bounded(t)); err == nil || !strings.Contains(err.Error(), "signal: terminated") {
		t.Errorf("it ended with %v, and etcd ends by the signal", err)
	}

	// What kubeadm wrote for etcd 3.5.
	args = append(args, "--experimental-initial-corrupt-check=true", "--experimental-watch-progress-notify-interval=5s")
	runProgram(t, exec.Command(etcd, args...)).prints("ready to serve client requests")
	ctl("get", "k").says("k\nv\n")
}
