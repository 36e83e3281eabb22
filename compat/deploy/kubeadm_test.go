package deploy

import (
	"fmt"
	"os"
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
nodeRegistration: {name: %[3]s, criSocket: "unix://%[1]s/no.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %[2]s
certificatesDir: %[1]s/pki
etcd: {local: {dataDir: %[1]s/data, extraArgs: [{name: initial-cluster, value: "%[4]s"}]}}
`

// A staticPod runs the command of kubeadm's manifest for etcd.
type staticPod struct {
	*daemon // the latest run
	seat
	argv    []string
	metrics string
}

// startStaticPods runs three members with kubeadm's certificates, through a link named etcd.
// certsDir has kube-apiserver's certificate, under the names that a scenario takes.
func startStaticPods(t *testing.T) (pods []*staticPod, endpoints []string, certsDir string) {
	bin, certsDir := t.TempDir(), t.TempDir()
	must(t, os.Symlink(subject.Binary, filepath.Join(bin, "etcd")))
	version := strings.TrimSpace(run(t, "kubeadm", "version", "-o", "short"))
	seats, founders := threeSeats(t, "https://")
	for i, s := range seats {
		dir := t.TempDir()
		config := write(t, filepath.Join(dir, "kubeadm.yaml"), fmt.Sprintf(kubeadmConfig, dir, version, s.name, founders))
		phase := func(args ...string) string {
			here := shell{env: []string{"KUBEADM_INIT_DRYRUN_DIR=" + filepath.Join(dir, "dry")}}
			return here.run(t, slices.Concat([]string{"kubeadm", "init", "phase"}, args, []string{"--config", config})...)
		}
		if i == 0 {
			phase("certs", "etcd-ca")
			phase("certs", "apiserver-etcd-client")
		}
		for _, kind := range []string{".crt", ".key"} {
			if i == 0 {
				write(t, filepath.Join(certsDir, "ca"+kind), read(t, dir, "pki/etcd/ca"+kind))
				write(t, filepath.Join(certsDir, "client"+kind), read(t, dir, "pki/apiserver-etcd-client"+kind))
			} else {
				write(t, filepath.Join(dir, "pki/etcd/ca"+kind), read(t, certsDir, "ca"+kind))
			}
		}
		phase("certs", "etcd-server")
		phase("certs", "etcd-peer")
		p := newStaticPod(t, s, bin, phase("etcd", "local", "--dry-run"))
		p.start(t)
		pods, endpoints = append(pods, p), append(endpoints, strings.TrimPrefix(s.client, "https://"))
	}
	for _, p := range pods {
		p.awaitProbes(t)
	}
	return pods, endpoints, certsDir
}

// newStaticPod takes the command from a manifest, and changes only its addresses.
func newStaticPod(t *testing.T, s seat, bin, manifest string) *staticPod {
	p := &staticPod{seat: s, argv: []string{filepath.Join(bin, "etcd")}, metrics: "http://" + testcluster.Loopback(freePorts(t, 1))}
	toLoopback := strings.NewReplacer("https://127.0.0.1:2379,https://192.0.2.10:2379", s.client, "https://192.0.2.10:2379", s.client,
		"https://192.0.2.10:2380", s.peer, "http://127.0.0.1:2381", p.metrics)
	for _, match := range regexp.MustCompile(`(?m)^ +- (--.*)$`).FindAllStringSubmatch(manifest, -1) {
		p.argv = append(p.argv, toLoopback.Replace(match[1]))
	}
	if !strings.Contains(manifest, " - etcd\n") || !slices.Contains(p.argv, "--client-cert-auth=true") || strings.Contains(fmt.Sprint(p.argv), "192.0.2.") {
		t.Fatalf("the manifest is not as expected:\n%s", manifest)
	}
	return p
}

func (p *staticPod) start(t *testing.T, flags ...string) {
	p.daemon = shell{}.start(t, p.seat.name, slices.Concat(p.argv, flags)...)
}

// awaitProbes waits for those of kubeadm's manifests, new and old.
func (p *staticPod) awaitProbes(t *testing.T) {
	p.awaitLog(t, "ready to serve client requests")
	for _, probe := range []string{"/livez", "/readyz", "/health?exclude=NOSPACE&serializable=true"} {
		eventually(t, func() error {
			_, err := testcluster.Get(bounded(t), strings.TrimPrefix(p.metrics, "http://"), probe)
			return err
		}, p.daemon)
	}
}

// checkEtcdsHabits stops a member as a kubelet does, and starts it with what kubeadm wrote for etcd 3.5.
func (p *staticPod) checkEtcdsHabits(t *testing.T) {
	p.awaitLog(t, `has no effect","flag":"--snapshot-count"`)
	if err := p.Terminate(bounded(t)); err == nil || !strings.Contains(err.Error(), "signal: terminated") {
		t.Errorf("it ended with %v, and etcd ends by the signal", err)
	}
	p.start(t, "--experimental-initial-corrupt-check=true", "--experimental-watch-progress-notify-interval=5s")
	p.awaitProbes(t)
}
