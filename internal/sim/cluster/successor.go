package cluster

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
)

// An origin is where the history of a cluster begins, if that was restored or has a first state.
type origin struct {
	restored bool
	steps    int
	slot     engine.Slot // which the seed stands for
	state    []byte      // the machine's snapshot; nil until a founder has made it of a dated seed
}

// Dismiss kills every member, and parts the cluster from all that has used it: its hooks, its timers
// and its tasks. Later boots get their machines from newMachine, and must find them alike.
func (c *Cluster) Dismiss(newMachine func() machine.StateMachine) {
	for _, m := range c.Members {
		m.Kill()
	}
	c.EndTasks()
	c.CancelTimers()
	c.Hooks, c.NewMachine, c.history.samples = Hooks{}, newMachine, nil
}

// Retire kills a member, and leaves it out of the cluster and its checks for good. If it is
// started again, that is a machine that somebody forgot to switch off.
func (m *Member) Retire() {
	m.retired = true
	m.Kill()
	m.Incarnation = 0
}

// Succeed ends the cluster, wipes every disk but those of retired members, and restores a legacy
// for the founders of the next, which are not started. The checkers go on from that state, and hold
// the new cluster to all that they held the old one.
func (c *Cluster) Succeed(l *Legacy, founders []*Member) error {
	c.Verify()
	c.founders, c.id, c.version, c.hadSecond = nil, 0, 0, true
	for _, m := range c.Members {
		if !m.retired {
			m.Wipe()
			m.Join, m.engine, m.journalled = !slices.Contains(founders, m), nil, map[string]uint32{}
		}
	}
	counted := withCount(len(l.steps), l.State)
	for _, m := range founders {
		c.founders = append(c.founders, m.Peer())
		if err := datadir.WriteSeed(m.Disk, l.Seed, bytes.NewReader(counted)); err != nil {
			return fmt.Errorf("restoring %s: %w", m.Name, err)
		}
	}
	c.history.beginWith(l)
	c.watchFromSeed(l.Seed.Time)
	return nil
}

// withCount returns a machine's snapshot as a machineWatch has it after so many steps.
func withCount(steps int, state []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(steps)), state...)
}

// FirstPlace is the place in history of Options.FirstState. At 0 is a blank member's empty machine.
const FirstPlace = 1

// preset has history begin with Options.FirstState.
func (c *Cluster) preset() {
	c.first = withCount(FirstPlace, c.FirstState)
	c.history.steps, c.history.origin = make([]step, FirstPlace), origin{steps: FirstPlace, slot: engine.SeedSlot, state: c.FirstState}
	c.history.visible = FirstPlace
	c.watchFromSeed(0)
}

// Origin returns the machine's snapshot with which a restored cluster began, once that has formed.
func (c *Cluster) Origin() []byte { return c.history.origin.state }

// HasDecided reports whether the members have decided a slot, so that bootstrap is over.
func (c *Cluster) HasDecided() bool { return c.Decided() > c.history.origin.slot }

// beginWith makes a legacy's steps all that has ever happened.
func (h *history) beginWith(l *Legacy) {
	h.keep(0)
	h.steps, h.visible, h.origin = slices.Clone(l.steps), len(l.steps), origin{restored: true, steps: len(l.steps), slot: engine.SeedSlot}
	if l.Seed.Restored.IsZero() {
		h.origin.state = l.State
	}
	for i, s := range l.steps {
		if command := s.command; command != nil {
			// The old cluster may have refused it since.
			command.step, command.result, command.mayRun = i+1, l.results[command], max(command.mayRun, 1)
		}
	}
}

// keep forgets all but the first steps.
func (h *history) keep(steps int) {
	for _, command := range commandsOf(h.steps[steps:]) {
		command.step, command.result = 0, nil
	}
	h.steps, h.samples, h.visible = slices.Clone(h.steps[:steps]), nil, min(h.visible, steps)
}

type founder interface {
	Found(at time.Time, saved io.Reader, first io.Writer) error
}

// Found implements [machine.FoundingMachine]. What the last founder makes is the origin,
// with which Verify compares what each has restored.
func (w *machineWatch) Found(at time.Time, saved io.Reader, first io.Writer) error {
	var state bytes.Buffer
	if _, err := io.CopyN(first, saved, countSize); err != nil {
		return err
	}
	if err := w.inner.(founder).Found(at, saved, io.MultiWriter(first, &state)); err != nil {
		return err
	}
	w.member.cluster.history.origin.state = state.Bytes()
	return nil
}

// watchFromSeed starts the engine's checkers anew, with the seed's slot decided.
func (c *Cluster) watchFromSeed(logTime time.Duration) {
	now := c.ClockBound()
	c.decided = decidedLog{slots: []decidedSlot{{Position: engine.SeedSnapshot(nil, logTime).Position, stampedAt: now}}}
	c.watch = c.protocol.newWatch(c)
	switch w := c.watch.(type) {
	case *raftWatch:
		seed := &raftEntry{term: 1, committedIn: 1, madeAt: now}
		w.versions, w.log = [][]*raftEntry{{seed}}, []*raftEntry{seed}
	case *paxosWatch:
		w.log, w.stampedAt = []*paxosValue{{paxosInstance: paxosInstance{slot: engine.SeedSlot}}}, now
	case *pbftWatch:
		w.stampedAt = now
	}
}
