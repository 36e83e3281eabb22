package cluster

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
)

func (c *Cluster) traceState(m *Member) {
	s := m.Status
	state := &sim.State{Role: "learner", Leader: s.Leader.Name, Decided: uint64(s.Decided), Applied: uint64(s.Applied), Snapshot: uint64(s.SnapshotSlot)}
	state.Voters = m.NamesOf(true)
	if w := m.engine; w != nil {
		state.Last, state.LastTerm = uint64(m.LastSlot()), m.EpochAt(m.LastSlot())
		state.Terms = lastTerms(m)
		if w.status.Membership.IsVoter(w.self) {
			state.Role = "follower"
		}
	}
	switch {
	case s.ClusterID == 0:
		state.Role = "blank"
	case s.Leader.Name == "":
		state.Role = "leaderless"
	case m.Leads():
		state.Role = "leader"
	}
	c.Trace(sim.Event{Type: "state", Node: m.Label, Term: s.Epoch, State: state})
}

const tracedSlots = 64

func lastTerms(m *Member) (runs [][2]uint64) {
	last := m.LastSlot()
	for slot := last - min(last, tracedSlots) + 1; slot <= last; slot++ {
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
