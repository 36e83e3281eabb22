package search

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

var libraryRuns = flag.Int("library-runs", 1, "a factor for the seeds of the tests of library machines")

// A rope is a state in which every step counts, and in order.
type rope struct{ Knots, Hash uint64 }

func (c *rope) add(knot uint64) { c.Knots, c.Hash = c.Knots+1, c.Hash*1099511628211+knot }

// A safe is a rope's database.
type safe struct {
	rope
	bookmark machine.Bookmark
	earlier  *safe // as the commit before left it
}

// A ropeMachine is durable, and takes every liberty that the contract leaves it.
type ropeMachine struct {
	rope
	safe      *safe
	committed *safe // a copy, which Reset does not spoil
}

func (m *ropeMachine) Apply(cmd machine.Command) []byte {
	m.add(uint64(len(cmd.Data)))
	return fmt.Append(nil, m.Hash)
}

func (m *ropeMachine) Bookmark() (machine.Bookmark, error) { return m.safe.bookmark, nil }

func (m *ropeMachine) Commit(b machine.Bookmark) error {
	*m.safe = safe{m.rope, b, m.committed}
	m.committed = new(*m.safe)
	return nil
}

// Reset is not atomic, and nor is Restore.
func (m *ropeMachine) Reset() error {
	m.rope, m.safe.Hash = rope{}, m.safe.Hash+1
	return nil
}

func (m *ropeMachine) Freeze() io.WriterTo {
	state, _ := binary.Append(nil, binary.LittleEndian, m.rope)
	return bytes.NewReader(state)
}

func (m *ropeMachine) Restore(r io.Reader) error {
	if err := m.Reset(); err != nil {
		return err
	}
	return binary.Read(r, binary.LittleEndian, &m.rope)
}

type timedRope struct{ *ropeMachine }

func (m timedRope) Advance(now time.Duration)     { m.add(uint64(now)) }
func (timedRope) NextWake() (time.Duration, bool) { return 0, false }

// ropes is a library user's workload.
type ropes struct {
	*cluster.Cluster
	timed, failing bool
	safes          map[string]*safe
	finished       func(*cluster.Cluster)
}

func (w *ropes) Begin(c *cluster.Cluster) { w.Cluster = c }
func (w *ropes) Close()                   {}

func (w *ropes) Finish() {
	if w.finished != nil {
		w.finished(w.Cluster)
	}
}

func (w *ropes) machineOn(s *safe) machine.StateMachine {
	m := &ropeMachine{rope: s.rope, safe: s, committed: new(*s)}
	if w.timed {
		return timedRope{m}
	}
	return m
}

func (w *ropes) NewMachine() machine.StateMachine {
	return w.machineOn(new(safe))
}

func (w *ropes) Opener() func(string) machine.StateMachine {
	w.safes = map[string]*safe{}
	return func(database string) machine.StateMachine {
		if w.safes[database] == nil {
			w.safes[database] = new(safe)
		}
		return w.machineOn(w.safes[database])
	}
}

// Step repeats commands under their ids, well after they have run, so that a forgotten id would show.
func (w *ropes) Step(m *cluster.Member) {
	data := make([]byte, w.Rand.IntN(40))
	if w.failing && w.Rand.IntN(100) == 0 {
		w.failDatabase(m)
	}
	switch w.Rand.IntN(4) {
	case 0:
		m.Read(time.Second, func(error) {})
	case 1:
		command := w.NewRetriableCommand(data)
		m.Propose(command, time.Second, func([]byte, error) {
			w.After(sim.Span{Most: 3 * time.Second}.Draw(w.Rand), func() {
				if w.Now() < DefaultLength {
					sim.Pick(w.Rand, w.Members).Propose(command, time.Second, func([]byte, error) {})
				}
			})
		})
	default:
		m.Propose(w.NewCommand(data), time.Second, func([]byte, error) {})
	}
}

// cutPower has the database fall back to an earlier commit.
func (w *ropes) cutPower(m *cluster.Member) {
	m.PowerCut()
	for lost, name := m.LoseCommits(1 << w.Rand.IntN(8)); lost > 0; lost-- {
		*w.safes[name] = *w.safes[name].earlier
	}
	m.Start()
}

// failDatabase fails a commit, or loses some or the whole database, or fails a commit of the rebuilding that may follow a restart.
func (w *ropes) failDatabase(m *cluster.Member) {
	switch way := w.Rand.IntN(4); {
	case !m.Running() || w.Now() > DefaultLength-time.Second:
	case way < 2:
		w.cutPower(m)
	case way == 2:
		m.FailDatabase(0)
	default:
		if m.Kill(); w.Rand.IntN(2) == 0 {
			m.DropDatabase()
		}
		m.Start()
		m.FailDatabase(w.Rand.IntN(3))
	}
}

func searchRopes(t *testing.T, cfg Config, runs int, each func(*ropes)) map[string]int {
	reached := map[string]int{}
	for _, engine := range engines.All {
		for _, timed := range []bool{false, true} {
			cfg.Engine, cfg.NewWorkload = engine.Name, func() Workload {
				w := &ropes{timed: timed}
				each(w)
				return w
			}
			first, count := uint64(1), runs**libraryRuns
			if timed {
				first += uint64(count)
			}
			summary := Campaign(t.Context(), cfg, first, count, func(Result) bool { return true })
			for _, failure := range summary.Failures {
				t.Errorf("%s, timed %v, seed %d: %v", engine.Name, timed, failure.Seed, failure.Violation)
			}
			for path, count := range summary.Reached {
				reached[path] += count
			}
		}
	}
	return reached
}

func TestDurableMachinesRunEachCommandOnce(t *testing.T) {
	reached := searchRopes(t, Config{}, 4, func(w *ropes) { w.failing = true })
	for _, path := range []string{cluster.PathReopened, cluster.PathReset, cluster.PathCommitFailed, cluster.PathCommitsLost} {
		if reached[path] == 0 {
			t.Errorf("no run took the path %s", path)
		}
	}
}

// garble makes one result of a member differ, and waits for what comes of it.
func garble(c *cluster.Cluster) {
	if c.Kind.Byzantine {
		return
	}
	c.Run(5 * time.Second) // for the last calls, whose results must not be the one
	listed := c.Listed()
	victim, written := sim.Pick(c.Rand, listed), false
	others := slices.DeleteFunc(listed, func(m *cluster.Member) bool { return m == victim })
	victim.Garble()
	others[0].Propose(c.NewCommand(nil), 0, func(_ []byte, err error) { written = err == nil })
	unaware := func(m *cluster.Member) bool { return !slices.Equal(m.Differing(), []string{victim.Name}) }
	noticed := func() bool { return written && victim.Status.Diverged && !slices.ContainsFunc(others, unaware) }
	if !c.RunUntil(10*time.Second, noticed) || !errors.Is(victim.Status.Quarantine, replica.ErrQuarantined) {
		c.Violate(cluster.Quarantined, "one result of %s has differed; it has the quarantine %v, and the others find %v",
			victim.Name, victim.Status.Quarantine, lists.Map(others, (*cluster.Member).Differing))
	}
	c.Run(time.Second) // for its disk
	victim.Kill()
	if victim.Start(); c.RunUntil(time.Second, func() bool { return victim.Status.Recovered }) && !victim.Status.Diverged {
		c.Violate(cluster.Quarantined, "a restart has let %s out of quarantine", victim.Name)
	}
	victim.Wipe()
	victim.Start()
	aware := func(m *cluster.Member) bool { return len(m.Differing()) > 0 }
	if !c.RunUntil(time.Minute, func() bool { return victim.Status.Ready && !slices.ContainsFunc(others, aware) }) || victim.Status.Diverged {
		c.Violate(cluster.Quarantined, "%s has resynced, and is still said to differ", victim.Name)
	}
}

func TestOneResultThatDiffersIsNoticed(t *testing.T) {
	cfg := Config{Nodes: 4, Kinds: []string{"crash", "partition"}, Length: 3 * time.Second}
	searchRopes(t, cfg, 2, func(w *ropes) { w.finished = garble })
}
