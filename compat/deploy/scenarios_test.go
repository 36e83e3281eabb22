package deploy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

func TestPatroniScenario(t *testing.T) {
	t.Parallel()
	t.Run("with a user", func(t *testing.T) {
		t.Parallel()
		c := testcluster.Run(t, testcluster.Config{System: subject, Size: 3, Flags: []string{"--bcrypt-cost=4"}})
		admitPatroni(t, c.Members[0].Endpoint)
		play(t, "patroni.sh", c.Endpoints(), "", "STORE_USER=patroni", "STORE_PASSWORD=sesame")
	})
	t.Run("mutual TLS", func(t *testing.T) {
		t.Parallel()
		endpoints, certsDir := startWithEtcdsTLSFlags(t)
		play(t, "patroni.sh", endpoints, certsDir)
	})
}

// admitPatroni turns authentication on, with a user who has the keys of the scenario's scope alone.
func admitPatroni(t *testing.T, endpoint string) {
	binary, err := testcluster.Tool("go.etcd.io/etcd/etcdctl/v3")
	must(t, err)
	etcdctl := func(line string) []string {
		return append([]string{binary, "--endpoints=" + endpoint, "--dial-timeout=1m", "--command-timeout=1m"}, strings.Fields(line)...)
	}
	for _, line := range []string{
		"user add root:secret", "user add patroni:sesame", "role add patroni",
		"role grant-permission patroni --prefix readwrite /service/scenario/", "user grant-role patroni patroni", "auth enable",
	} {
		run(t, etcdctl(line)...)
	}
	shell{}.refuses(t, "user name is empty", etcdctl("get /service/scenario/leader")...)
	shell{}.refuses(t, "permission denied", etcdctl("--user=patroni:sesame get /service/other/leader")...)
}

func TestKubeAPIServerScenario(t *testing.T) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) {
		play(t, "kube-apiserver.sh", testcluster.Run(t, testcluster.Config{System: subject, Size: 3}).Endpoints(), "")
	})
	t.Run("kubeadm", func(t *testing.T) {
		members, endpoints, certsDir := startStaticPods(t)
		needsCertificate(t, certsDir, endpoints[0])
		play(t, "kube-apiserver.sh", endpoints, certsDir)
		if subject.Name != etcd.Name {
			members[0].checkEtcdsHabits(t)
		}
		startControlPlane(t, endpoints, certsDir).rollOutUnderKills(t, members)
	})
	t.Run("pbft", func(t *testing.T) {
		play(t, "kube-apiserver.sh", testcluster.Run(t, testcluster.Config{System: synod, Size: 4, Engine: "pbft"}).Endpoints(), "")
	})
}

func play(t *testing.T, script string, endpoints []string, certsDir string, env ...string) {
	t.Helper()
	verdict := shell{env: env}.run(t, "testdata/"+script, strings.Join(endpoints, ","), strconv.Itoa(freePorts(t, 4)), certsDir)
	if !strings.HasPrefix(verdict, "PASS") {
		t.Fatalf("%s exited 0, but printed: %s", script, verdict)
	}
	t.Log(strings.TrimSpace(verdict))
}

// A seat is the name and the URLs of one member.
type seat struct{ name, client, peer string }

// threeSeats also returns the value of --initial-cluster.
func threeSeats(t *testing.T, scheme string) (seats []seat, founders string) {
	var list []string
	for i := range 3 {
		port := freePorts(t, 2)
		s := seat{fmt.Sprintf("n%d", i+1), scheme + testcluster.Loopback(port), scheme + testcluster.Loopback(port+1)}
		seats, list = append(seats, s), append(list, s.name+"="+s.peer)
	}
	return seats, strings.Join(list, ",")
}

func (s seat) command(system testcluster.System, founders string) []string {
	return slices.Concat([]string{system.Binary}, system.Args, []string{
		"--name", s.name, "--data-dir", s.name, "--initial-cluster", founders,
		"--listen-client-urls", s.client, "--advertise-client-urls", s.client,
		"--listen-peer-urls", s.peer, "--initial-advertise-peer-urls", s.peer,
	})
}

// startWithEtcdsTLSFlags runs three members that demand certificates of clients and peers.
func startWithEtcdsTLSFlags(t *testing.T) (endpoints []string, certsDir string) {
	here := shell{dir: t.TempDir()}
	here.run(t, synod.Binary, "certs", "--dir=certs", "--client=client", "n1=127.0.0.1", "n2=127.0.0.1", "n3=127.0.0.1")
	seats, founders := threeSeats(t, "https://")
	var members []*daemon
	for _, s := range seats {
		argv := s.command(subject, founders)
		for _, side := range []string{"--", "--peer-"} {
			argv = append(argv, side+"client-cert-auth=true", side+"trusted-ca-file=certs/ca.crt",
				side+"cert-file=certs/"+s.name+".crt", side+"key-file=certs/"+s.name+".key")
		}
		members = append(members, here.start(t, s.name, argv...))
		endpoints = append(endpoints, strings.TrimPrefix(s.client, "https://"))
	}
	certsDir = filepath.Join(here.dir, "certs")
	clientOf(synod.Binary, certsDir, endpoints...).put(t, "started", "yes", members...)
	needsCertificate(t, certsDir, endpoints[0])
	return endpoints, certsDir
}
