package cluster

import (
	"github.com/synod/synod/internal/clock/logical"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
)

// An Event is one line of a trace.
type Event struct {
	// Time is in nanoseconds since the run began.
	Time int64 `json:"time"`
	// Type is start, end, send, receive, state, log, call, return, fault,
	// heal or violation.
	Type string `json:"type"`
	Node string `json:"node,omitempty"`
	// Peer is the other end of a send or a receive.
	Peer string `json:"peer,omitempty"`
	// ID pairs a send with its receipts (none if lost, two if duplicated), a call
	// with its return, and a fault with its healing.
	ID    uint64 `json:"id,omitempty"`
	Kind  string `json:"kind,omitempty"`
	Term  uint64 `json:"term,omitempty"`
	Bytes int    `json:"bytes,omitempty"`
	Text  string `json:"text,omitempty"`
	State *State `json:"state,omitempty"`
	// Sent and Clock are as in package causal, and are set by WithClocks.
	Sent  uint64         `json:"sent,omitempty"`
	Clock logical.Vector `json:"clock,omitzero"`
}

// State is a member's, in an event of type state.
type State struct {
	// Role is leader, follower, learner, leaderless or blank.
	Role     string   `json:"role"`
	Leader   string   `json:"leader,omitempty"`
	Last     uint64   `json:"last"`
	LastTerm uint64   `json:"last_term"`
	Decided  uint64   `json:"decided"`
	Applied  uint64   `json:"applied"`
	Snapshot uint64   `json:"snapshot"`
	Voters   []string `json:"voters,omitempty"`
	// Terms divides the last tracedSlots slots into runs of one term, and has each
	// run's first slot and its term. Term 0 says that the log holds nothing there.
	Terms [][2]uint64 `json:"terms,omitempty"`
}

// Trace adds an event to the trace, if there is one.
func (c *Cluster) Trace(e Event) {
	if c.Options.Trace != nil {
		e.Time = int64(c.World.Now())
		c.Options.Trace(e)
	}
}

func (c *Cluster) traceState(m *Member) {
	s := m.Status
	state := &State{Role: "learner", Leader: s.Leader.Name, Decided: uint64(s.Decided), Applied: uint64(s.Applied), Snapshot: uint64(s.SnapshotSlot)}
	for _, member := range s.Members {
		if member.Voter {
			state.Voters = append(state.Voters, member.Name)
		}
	}
	if w := m.engine; w != nil {
		state.Last, state.LastTerm = uint64(m.LastSlot()), m.EpochAt(m.LastSlot())
		state.Terms = m.lastTerms()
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
	c.Trace(Event{Type: "state", Node: m.Label, Term: s.Epoch, State: state})
}

const tracedSlots = 64

func (m *Member) lastTerms() (runs [][2]uint64) {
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

// Describe returns a packet's kind, such as "append" or "join-request", and its epoch if
// it has one.
func (c *Cluster) Describe(p *sim.Packet) (kind string, epoch uint64) {
	return c.describe(replica.Peek(p.Frame))
}

func (c *Cluster) describe(info replica.FrameInfo) (kind string, epoch uint64) {
	if info.EngineHead != nil {
		return c.Kind.Peek(info.EngineHead)
	}
	return info.Kind, 0
}

// observer is a cluster as the network sees it.
type observer struct{ *Cluster }

func (c observer) Sent(p *sim.Packet) {
	info := replica.Peek(p.Frame)
	kind, _ := c.describe(info)
	if from := c.Member(p.From.Name); info.EngineHead != nil && !from.Traitor && !from.Second() {
		c.watch.sent(p.From.Name, info)
	}
	for _, hook := range c.OnSend {
		hook(c.Member(p.From.Name), kind)
	}
	c.tracePacket("send", p, p.From, p.To)
}

func (c observer) Arrived(p *sim.Packet) { c.tracePacket("receive", p, p.To, p.From) }

func (c *Cluster) tracePacket(what string, p *sim.Packet, node, peer *sim.Node) {
	if c.Options.Trace != nil {
		kind, epoch := c.Describe(p)
		c.Trace(Event{Type: what, Node: node.Label, Peer: peer.Label, ID: p.ID, Kind: kind, Term: epoch, Bytes: len(p.Frame)})
	}
}
