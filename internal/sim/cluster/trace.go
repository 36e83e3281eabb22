package cluster

import (
	"reflect"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
)

// A tracedState is what the trace last said of a member.
type tracedState struct {
	boot  *replica.Replica
	epoch uint64
	state sim.State
}

// TraceState implements [sim.StateTracer].
func (m memberWatch) TraceState() {
	s := m.replica.Summary()
	state := sim.State{Role: m.role(s), Leader: s.Leader.Name, Decided: uint64(s.Decided), Applied: uint64(s.Applied), Snapshot: uint64(s.SnapshotSlot)}
	state.Unwatched = m.Second()
	if w := m.engine; w != nil && w.atWork() {
		for _, voter := range w.status.Membership.Voters {
			state.Voters = append(state.Voters, voter.Name)
		}
		_, state.Unwatched = w.log.(unwatched)
		state.Last, state.LastTerm = uint64(m.LastSlot()), m.EpochAt(m.LastSlot())
		state.Terms = m.termsAfter(s.SnapshotSlot)
	}
	m.trace(s.Epoch, state)
}

// atWork reports whether the member has taken over the engine from the job that recovers it.
func (w *engineWatch) atWork() bool { return len(w.status.Membership.Voters) > 0 }

func (m *Member) trace(epoch uint64, state sim.State) {
	if next := (tracedState{m.replica, epoch, state}); m.cluster.Tracer != nil && !next.equal(m.traced) {
		m.traced = next
		m.cluster.Trace(sim.Event{Type: "state", Node: m.Label, Term: epoch, State: &state})
	}
}

func (t tracedState) equal(other tracedState) bool {
	return t.boot == other.boot && t.epoch == other.epoch && reflect.DeepEqual(t.state, other.state)
}

func (m *Member) role(s replica.Summary) string {
	switch w := m.engine; {
	case s.ClusterID == 0:
		return "blank"
	case m.Second():
		return "second-cluster"
	case s.Leader.Name == "":
		return "leaderless"
	case w != nil && w.status.Leader == w.self:
		return "leader"
	case w != nil && w.status.Membership.IsVoter(w.self):
		return "follower"
	}
	return "learner"
}

func (m *Member) termsAfter(snapshot engine.Slot) (runs [][2]uint64) {
	for slot, last := snapshot+1, m.LastSlot(); slot <= last; slot++ {
		if term := m.EpochAt(slot); len(runs) == 0 || runs[len(runs)-1][1] != term {
			runs = append(runs, [2]uint64{uint64(slot), term})
		}
	}
	return runs
}

// LastSlot returns where the log of the member's present or last boot ends.
func (m *Member) LastSlot() engine.Slot {
	if m.engine == nil {
		return 0
	}
	return m.engine.log.last()
}

// EpochAt returns the term, ballot or view of what that log holds for a slot, or
// zero if it holds nothing there.
func (m *Member) EpochAt(slot engine.Slot) uint64 {
	if m.engine == nil {
		return 0
	}
	return m.engine.log.epochAt(slot)
}

func (c *Cluster) describe(info replica.FrameInfo) (kind string, epoch uint64) {
	if info.EngineHead != nil {
		return c.Kind.Peek(info.EngineHead)
	}
	return info.Kind, 0
}

// sent shows a packet to the checkers and the hooks.
func (c *Cluster) sent(p *sim.Packet) {
	info := replica.Peek(p.Frame)
	kind, _ := c.describe(info)
	from := c.Member(p.From.Name)
	if from == nil || from.retired { // nil is a stranger
		return
	}
	if info.EngineHead != nil && !from.Traitor && !from.Second() {
		c.watch.sent(p.From.Name, info)
	}
	if kind == "chunk-request" {
		from.enter(Installing)
	}
	for _, hook := range c.OnFrame {
		hook(p, kind)
	}
	for _, hook := range c.OnSend {
		hook(from, kind)
	}
}
