package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/testing/testcluster"
)

func TestEtcdctlOverTLS(t *testing.T) {
	needSynod(t)
	port := testcluster.Ports(t, 2)
	dir, client, peer := t.TempDir(), "https://"+testcluster.Loopback(port), "https://"+testcluster.Loopback(port+1)
	synod := func(args ...string) *program {
		cmd := exec.Command(subject.Binary, args...)
		cmd.Dir = dir
		return runProgram(t, cmd)
	}
	synod("certs", "--dir", "ours", "n1=127.0.0.1", "--client", "app").says(`(?s).*app\.crt.*`)
	synod("certs", "--dir", "theirs", "--client", "app").says(`(?s).*app\.crt.*`)
	synod("serve", "--name", "n1", "--certs-dir", "ours", "--listen-client-urls", client, "--listen-peer-urls", peer).prints("is ready")

	trusting := []string{"--cacert", filepath.Join(dir, "ours", "ca.crt")}
	from := func(ca string) []string {
		return slices.Concat(trusting, []string{"--cert", filepath.Join(dir, ca, "app.crt"), "--key", filepath.Join(dir, ca, "app.key")})
	}
	ctl := etcdctl{client}
	ctl.run(t, append(from("ours"), "put", "k", "v")...).says("OK\n")
	ctl.run(t, append(from("ours"), "member", "list")...).says(`\w+, started, n1, ` + peer + ", " + client + ", false\n")
	overwrite := []string{"put", "k", "other", "--dial-timeout=500ms", "--command-timeout=500ms"}
	for who, refused := range map[string]*program{
		"no certificate":  ctl.run(t, slices.Concat(trusting, overwrite)...),
		"another CA's":    ctl.run(t, slices.Concat(from("theirs"), overwrite)...),
		"no TLS whatever": etcdctl{testcluster.Loopback(port)}.run(t, overwrite...),
	} {
		if refused.Wait(bounded(t)) == nil {
			t.Errorf("a client with %s got in", who)
		}
	}
	ctl.run(t, append(from("ours"), "get", "k")...).says("k\nv\n")
}

func TestPeerTLSThroughAPartitionAndAWipe(t *testing.T) {
	needSynod(t)
	c := start(t, testcluster.Config{System: subject, Size: 3, PeerTLS: true, Proxied: true, Flags: frequentSnapshots()})
	isolated := leaderOf(t, c)
	majority := c.Others(isolated)[0]
	c.Network.Separate(testcluster.Stall, isolated, c.Others(isolated)...)
	_, err := putRPC(bounded(t), majority.Conn, &pb.PutRequest{Key: []byte("key"), Value: []byte("new")})
	must(t, err)
	writeBulk(t, majority, 2*bulkValueSize)
	c.Network.Heal()
	must(t, isolated.Ready(bounded(t)))

	majority.Kill()
	must(t, os.RemoveAll(majority.Dir))
	must(t, c.Restart(bounded(t)))
	wantEqualContents(t, c)
}
