package compat

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/once"
)

func TestEveryMemberIsReplacedUnderLoad(t *testing.T) {
	needSynod(t)
	for _, kind := range subjectEngines(t) {
		if !kind.FixedVoters {
			t.Run(kind.Name, func(t *testing.T) { replaceEveryMember(t, startOn(t, kind, 3)) })
		}
	}
}

func replaceEveryMember(t *testing.T, c *testcluster.Cluster) {
	old := slices.Clone(c.Members)
	command := []string{"member", "set", "--endpoints", strings.Join(c.Endpoints(), ","), "--command-timeout", waitTimeout.String()}
	for _, name := range []string{"n4", "n5", "n6"} {
		m, err := c.Join(name)
		must(t, err)
		command = append(command, name+"="+c.PeerURL(m))
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: c.Endpoints(), Logger: zap.NewNop(), DialOptions: once.DialOptions()})
	must(t, err)
	defer func() { _ = client.Close() }()

	var written atomic.Int64
	var enough atomic.Bool
	writers, ctx := errgroup.WithContext(bounded(t))
	for w := range loadCallers {
		writers.Go(func() error { return writeUntil(ctx, client, w, &enough, &written) })
	}
	moreWrites := func() {
		goal := written.Load() + 1000
		eventually(t, "more writes", func() bool { return written.Load() >= goal || ctx.Err() != nil })
	}
	moreWrites()
	runProgram(t, exec.Command(subject.Binary, command...)).says(`(?s).*ID .*\n\w+ +n4 +voter [^\n]*\n\w+ +n5 +voter [^\n]*\n\w+ +n6 +voter [^\n]*\n`)
	for _, m := range old {
		eventually(t, m.Name+" leaves", func() bool { return !m.Running() })
	}
	moreWrites()
	enough.Store(true)
	must(t, writers.Wait())

	for _, m := range c.Members[len(old):] {
		all, err := newClient(t, m.Endpoint).Get(bounded(t), "w/", clientv3.WithPrefix(), clientv3.WithCountOnly())
		must(t, err)
		if n := written.Load(); all.Count != n || all.Header.Revision != n+1 {
			t.Errorf("after %d writes %s has %d keys at revision %d", n, m.Name, all.Count, all.Header.Revision)
		}
	}
}

// writeUntil puts keys that no other writer does, and stops at the first failure.
func writeUntil(ctx context.Context, client *clientv3.Client, writer int, enough *atomic.Bool, written *atomic.Int64) error {
	for i := 0; !enough.Load(); i++ {
		if _, err := client.Put(ctx, fmt.Sprintf("w/%d/%d", writer, i), "v"); err != nil {
			return fmt.Errorf("write %d of writer %d: %w", i, writer, err)
		}
		written.Add(1)
	}
	return nil
}

func TestEtcdctlChangesMembers(t *testing.T) {
	needSynod(t)
	c := start(t, testcluster.Config{System: subject, Engine: "raft", Size: 1})
	first := c.Members[0]
	second, err := c.Join("n2")
	must(t, err)
	ctl := etcdctl{first.Endpoint}
	added := ctl.run(t, "member", "add", "n2", "--peer-urls", c.PeerURL(second))
	id := added.says(`(?s)Member +(\w+) added to cluster.*ETCD_NAME="n2"\nETCD_INITIAL_CLUSTER="[^"]*n2=` + c.PeerURL(second) + `.*"existing"\n`)[1]
	must(t, second.Ready(bounded(t)))
	eventually(t, "n2 votes", func() bool {
		return strings.Contains(ctl.run(t, "member", "list").says(`(?s).*`)[0], fmt.Sprintf("%s, started, n2, %s, http://%s, false", id, c.PeerURL(second), second.Endpoint))
	})
	ctl = etcdctl(c.Endpoints())
	ctl.run(t, "move-leader", id).says(`Leadership transferred from \w+ to ` + id + "\n")
	ctl.run(t, "member", "remove", id).says(`Member +` + id + ` removed from cluster.*\n`)
	eventually(t, "n2 leaves", func() bool { return !second.Running() })
	etcdctl{first.Endpoint}.run(t, "put", "k", "v").says("OK\n")
}
