package library

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
)

// onEveryEngine runs a test on a cluster of three, or as many more as each engine
// needs. The other tests of this package run on one engine, which -engine names.
func onEveryEngine(t *testing.T, test func(*testing.T, engines.Kind, cluster)) {
	for _, kind := range engines.All {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "abcdefg"[:max(3, kind.MinVoters)])
			if kind.Byzantine {
				c.withTLS()
			}
			for _, m := range c {
				m.cfg.Engine, m.cfg.SnapshotAfter = kind.Name, 32<<10
				if kind.Byzantine {
					m.cfg.Writers = []string{synod.AllWriters}
				}
			}
			test(t, kind, c.start())
		})
	}
}

func TestEveryEngineOutlivesEachMemberAndThenAll(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, kind engines.Kind, c cluster) {
		equal(t, c[0].Status().Engine, kind.Name)
		want := ""
		for i, m := range c {
			m.kill()
			c[(i+1)%len(c)].propose(m.cfg.Name)
			want += m.cfg.Name
			m.start()
			equal(t, m.read(), want)
		}
		for _, m := range c {
			m.kill()
		}
		for _, m := range c.start() {
			equal(t, m.read(), want)
		}
	})
}

func TestEveryEngineResyncsAWipedMember(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, _ engines.Kind, c cluster) {
		wiped := c[2]
		wiped.stop()
		must(t, os.RemoveAll(wiped.cfg.Dir))
		text := c.without(wiped).outrun()
		wiped.start()
		equal(t, wiped.read(), text)
		wiped.ReadLocal(func() { equal(t, wiped.tape.restores > 0, true) })
	})
}

func TestEveryEngineTakesASnapshotWhenAskedOrRefuses(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, kind engines.Kind, c cluster) {
		m := c[1]
		m.propose("x")
		applied := m.Status().Applied
		if kind.Byzantine {
			matches(t, m.Snapshot(m.ctx), errors.ErrUnsupported)
			return
		}
		equal(t, m.Status().SnapshotSlot, 0)
		must(t, m.Snapshot(m.ctx))
		equal(t, m.Status().SnapshotSlot >= applied, true)
		m.kill()
		matches(t, m.Snapshot(m.ctx), synod.ErrStopped)
		m.start()
		equal(t, m.read(), "x")
		m.ReadLocal(func() { equal(t, m.tape.restores, 1) })
	})
}

func TestEveryMemberSaltsItsJournalDifferently(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, _ engines.Kind, c cluster) {
		const saltOffset = 48
		salts := map[string]bool{}
		for _, m := range c {
			m.read()
			segments, err := filepath.Glob(filepath.Join(m.cfg.Dir, "journal-*-0*"))
			must(t, err)
			segment, err := os.ReadFile(segments[0])
			must(t, err)
			salts[string(segment[saltOffset:][:8])] = true
		}
		equal(t, len(salts), len(c))
	})
}

func TestEveryEngineChangesItsVotersOrRefuses(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, kind engines.Kind, c cluster) {
		c[0].propose("x")
		if kind.FixedVoters {
			matches(t, c[1].ChangeMembers(c[1].ctx, synod.Change{Remove: []string{"a"}}), synod.ErrNotApplied)
			return
		}
		z := c.newcomer("z")
		c[1].change(synod.Change{Voters: []synod.Peer{z.peer()}, Remove: []string{"a"}})
		c[0].awaitRemoval()
		z.lead()
		c[1].stop()
		equal(t, z.propose("y"), "2")
	})
}
