package synodtest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/synod/synod/internal/base/version"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// The properties that this package adds to the simulator's.
const (
	propertyInvariant = "invariant"
	propertyNoPanic   = "no-panic"
	propertyOwnership = "buffer-ownership"
	propertyWorkload  = "workload"
)

// maxCommandSize keeps a run, which holds every command in memory, small.
const maxCommandSize = 64 << 10

// commandStream is the seed's random source for commands. It is not the world's,
// so the commands stay the same while the faults are shrunk.
const commandStream = 100

// workload is the clients of one run.
type workload struct {
	subject
	machines *machines
	began    func(*cluster.Cluster)
	cluster  *cluster.Cluster
	commands *rand.Rand
}

func newWorkload(s subject) *workload { return &workload{subject: s, machines: s.newMachines()} }

func (w *workload) Begin(c *cluster.Cluster) {
	w.cluster, w.commands = c, sim.NewRand(c.Seed, commandStream)
	if w.began != nil {
		w.began(c)
	}
}

func (w *workload) Step(m *cluster.Member) {
	switch c := w.cluster; c.Rand.IntN(4) {
	case 0:
		m.Read(time.Second, func(error) {}) // the cluster checks that it is fresh
	case 1:
		w.insist(m, c.NewRetriableCommand(w.draw()), 3)
	default:
		m.Propose(c.NewCommand(w.draw()), 2*time.Second, func([]byte, error) {})
	}
}

func (w *workload) draw() []byte {
	data := w.command(w.commands)
	if len(data) > maxCommandSize {
		w.cluster.Violate(propertyWorkload, "Config.Command made %d bytes; a simulated command has at most %d", len(data), maxCommandSize)
	}
	return data
}

// insist tries again on any member while the outcome is unknown; and at times
// after a success, as a caller would that crashed before it noted the result.
func (w *workload) insist(m *cluster.Member, command *cluster.Command, tries int) {
	m.Propose(command, 300*time.Millisecond, func(_ []byte, err error) {
		random, members := w.cluster.Rand, w.cluster.Members
		if tries > 1 && (errors.Is(err, synod.ErrOutcomeUnknown) || err == nil && random.IntN(8) == 0) {
			w.insist(sim.Pick(random, members), command, tries-1)
		}
	})
}

func (*workload) Finish() {}

func (w *workload) NewMachine() synod.StateMachine { return w.guard(w.machines.fresh()) }

func (w *workload) Opener() func(database string) synod.StateMachine {
	if !w.durable {
		return nil
	}
	return func(database string) synod.StateMachine { return w.guard(w.machines.reopen(database)) }
}

func (w *workload) Close() { w.machines.close() }

func (w *workload) guard(m synod.StateMachine) synod.StateMachine {
	g := &guarded{workload: w, inner: m}
	g.outer = cluster.Like(g.inner, g)
	return g.outer
}

// guarded checks a machine's invariant, and says where it panics.
type guarded struct {
	workload     *workload
	inner, outer synod.StateMachine
}

// violate reports a violation under the name of the machine's member.
func (g *guarded) violate(property, format string, args ...any) {
	c, name := g.workload.cluster, "a plain replay"
	for _, m := range c.Members {
		if m.Running() && m.Machine() == g.outer {
			name = m.Name
		}
	}
	c.Violate(property, "%s %s", name, fmt.Sprintf(format, args...))
}

// change runs something that changes the machine, and then the invariant, unless that must wait for a Commit.
func (g *guarded) change(what fmt.Stringer, run func() error) error {
	return g.call(what, run, !g.workload.durable)
}

func (g *guarded) call(what fmt.Stringer, run func() error, readable bool) error {
	defer func() {
		if cause := recover(); cause != nil {
			g.violate(propertyNoPanic, "panicked at %v: %v\n%s", what, cause, debug.Stack())
		}
	}()
	if err := run(); err != nil || !readable || g.workload.invariant == nil {
		return err
	}
	if err := g.workload.invariant(g.inner); err != nil {
		g.violate(propertyInvariant, "broke the invariant at %v: %v", what, err)
	}
	return nil
}

func (g *guarded) Apply(cmd synod.Command) (result []byte) {
	s := step{Command: cmd}
	cmd.Data = bytes.Clone(cmd.Data)
	_ = g.change(s, func() error {
		result = g.inner.Apply(cmd)
		return nil
	})
	if !bytes.Equal(cmd.Data, s.Data) {
		g.violate(propertyOwnership, "wrote to the Data of %v, which is read-only", s)
	}
	return result
}

func (g *guarded) Freeze() io.WriterTo { return g.inner.Freeze() }

// An event is a call that is no step.
type event string

func (e event) String() string { return string(e) }

func (g *guarded) Restore(r io.Reader) error {
	return g.change(event("the restoring of a snapshot"), func() error { return g.inner.Restore(r) })
}

func (g *guarded) Bookmark() (synod.Bookmark, error) {
	return g.inner.(synod.DurableMachine).Bookmark()
}

func (g *guarded) Commit(b synod.Bookmark) error {
	what := event(fmt.Sprint("the commit of slot ", b.Slot()))
	return g.call(what, func() error { return g.inner.(synod.DurableMachine).Commit(b) }, b.Slot() != 0)
}

func (g *guarded) Reset() error {
	return g.change(event("a reset"), g.inner.(synod.DurableMachine).Reset)
}

func (g *guarded) Advance(now time.Duration) {
	_ = g.change(step{Command: synod.Command{Time: now}, advance: true}, func() error {
		g.inner.(synod.TimedMachine).Advance(now)
		return nil
	})
}

func (g *guarded) NextWake() (time.Duration, bool) {
	return g.inner.(synod.TimedMachine).NextWake()
}

func (g *guarded) UseArchive(a synod.Archive) { g.inner.(synod.ArchivingMachine).UseArchive(a) }

// UseVersion does nothing, as only Synod's own machines know of cluster versions.
func (*guarded) UseVersion(version.Number) {}
