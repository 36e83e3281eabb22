package compat

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

// A damage is rot in one kind of file.
type damage struct {
	name    string
	pattern string // of the files' names
	offset  int64  // within what was synced long ago
	warning string
}

var damages = []damage{
	{"journal", "journal-*-0*", 200, "the data directory is damaged"},
	{"snapshot", "snapshot-*-0*", 200, "the data directory is damaged"},
	{"identity", "member", 40, "the data directory has lost its identity"},
}

// inflict flips a bit in each such file of a member that is down.
func (d damage) inflict(t *testing.T, m *testcluster.Member) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(m.Dir, d.pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s has no %s: %v", m.Name, d.name, err)
	}
	for _, path := range paths {
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		must(t, err)
		b := make([]byte, 1)
		_, err = f.ReadAt(b, d.offset)
		must(t, err)
		_, err = f.WriteAt([]byte{b[0] ^ 1}, d.offset)
		must(t, errors.Join(err, f.Close()))
	}
}

// startWithSnapshots returns a load on a cluster whose members all have files of
// every kind.
func startWithSnapshots(t *testing.T, size int) (*testcluster.Cluster, *load) {
	needSynod(t)
	c := start(t, testcluster.Config{System: subject, Size: size, Flags: frequentSnapshots()})
	l := startLoad(t, c)
	for _, m := range c.Members {
		eventually(t, m.Name+" has a snapshot", func() bool { return timesLogged(t, " a snapshot", m) > 0 })
	}
	return c, l
}

func TestDamagedMemberRefills(t *testing.T) {
	for _, d := range damages {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			c, l := startWithSnapshots(t, 3)
			damaged := leaderOf(t, c)
			damaged.Kill()
			d.inflict(t, damaged)
			must(t, c.Restart(bounded(t)))
			if n := timesLogged(t, d.warning, damaged); n != 1 {
				t.Errorf("the member said %d times that %s", n, d.warning)
			}
			eventually(t, "the member is readmitted", func() bool { return isVoter(t, damaged) })
			proveItVotes(t, c, l, damaged)
			l.check()
			wantEqualContents(t, c)
		})
	}
}

func TestMembersStopWhenNoGoodCopyIsLeft(t *testing.T) {
	journal, snapshot, identity := damages[0], damages[1], damages[2]
	for name, each := range map[string][]damage{
		"journals and a snapshot": {journal, snapshot, journal},
		"one of each damage":      {journal, snapshot, identity},
		"three identities":        {identity, identity, identity},
		"the only journal":        {journal},
		"the only identity":       {identity},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, l := startWithSnapshots(t, len(each))
			l.stop()
			c.KillAll()
			for i, m := range c.Members {
				each[i].inflict(t, m)
				must(t, m.Start())
			}
			for _, m := range c.Members {
				err := m.Wait(bounded(t))
				if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
					t.Fatalf("%s: %v; want exit status 1", m.Name, err)
				}
				if timesLogged(t, "restore a backup", m) != 1 {
					t.Errorf("%s stopped without saying what to do", m.Name)
				}
			}
		})
	}
}
