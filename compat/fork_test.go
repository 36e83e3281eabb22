package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/testing/testcluster"
)

// statusComplains reports whether synod status fails at a member, with these words.
func statusComplains(t *testing.T, m *testcluster.Member, words string) bool {
	out, err := exec.CommandContext(bounded(t), subject.Binary, "status", "--endpoints", m.Endpoint).CombinedOutput()
	return err != nil && strings.Contains(string(out), words)
}

// rollBack has the cluster acknowledge the key "lost", which in the end only its first member
// holds. That one is left down, and the rest acknowledge the key "later".
func rollBack(t *testing.T, c *testcluster.Cluster) {
	last := len(c.Members) - 1
	holder, forgetful := c.Members[0], c.Members[1:last]
	put := func(m *testcluster.Member, key string) {
		must(t, m.Ready(bounded(t)))
		_, err := newClient(t, m.Endpoint).Put(bounded(t), key, "v")
		must(t, err)
	}
	for _, m := range c.Members {
		eventually(t, m.Name+" has cluster version 2", func() bool { return timesLogged(t, "the cluster version has risen", m) > 0 })
	}
	c.Members[last].Kill()
	copies := t.TempDir()
	for _, m := range forgetful {
		m.Kill()
		must(t, os.CopyFS(filepath.Join(copies, m.Name), os.DirFS(m.Dir)))
		must(t, m.Start())
	}
	for _, m := range forgetful {
		put(m, "lost")
	}
	put(holder, "lost")
	c.KillAll()
	for _, m := range forgetful {
		must(t, os.RemoveAll(m.Dir))
		must(t, os.Rename(filepath.Join(copies, m.Name), m.Dir))
	}
	for _, m := range c.Others(holder) {
		must(t, m.Start())
	}
	put(c.Members[last], "later")
}

func TestAForkIsNoticedAndLosesNothing(t *testing.T) {
	onlySynod(t)
	for _, kind := range subjectEngines(t) {
		t.Run(kind.Name, func(t *testing.T) {
			c := startOn(t, kind, 3)
			rollBack(t, c)
			holder, other := c.Members[0], c.Members[1]
			for range 2 { // the second time it starts from its own record of the conflict
				must(t, holder.Start())
				eventually(t, "status fails at the member", func() bool { return statusComplains(t, holder, "--save") })
				if _, err := pb.NewKVClient(holder.Conn).Range(bounded(t), &pb.RangeRequest{Key: []byte("lost"), Serializable: true}); err == nil {
					t.Error("it served a read")
				}
				eventually(t, "status fails at the others", func() bool { return statusComplains(t, other, "conflicts") })
				must(t, holder.Terminate(bounded(t)))
			}
			must(t, other.Ready(bounded(t)))

			file := filepath.Join(t.TempDir(), "apart.db")
			mustSnapshot(t, nil, "recover", "--from", holder.Dir, "--save", file)
			must(t, os.Rename(holder.Dir, filepath.Join(t.TempDir(), "apart")))
			must(t, c.Restart(bounded(t)))
			eventually(t, "status passes again", func() bool { return !statusComplains(t, other, "") })
			holdsOnly(t, holder, "later")

			reseed(t, c, "restore", file)
			holdsOnly(t, other, "lost")
		})
	}
}

func holdsOnly(t *testing.T, m *testcluster.Member, key string) {
	t.Helper()
	if keys, _ := keysAt(t, m, 0); len(keys) != 1 || !strings.Contains(keys[0], key) {
		t.Errorf("%s holds %q, want only %q", m.Name, keys, key)
	}
}
