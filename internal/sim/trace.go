package sim

import (
	"github.com/synod/synod/internal/clock/logical"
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
	// with its return. In a fault or a heal it is the fault's number in the schedule.
	ID uint64 `json:"id,omitempty"`
	// Blow pairs a fault with its healing, as one fault of the schedule may strike many times.
	Blow uint64 `json:"blow,omitempty"`
	// Lasts says that a fault is in force until it heals. Others are over at once.
	Lasts bool   `json:"lasts,omitempty"`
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
	// Role is leader, follower, learner, leaderless, blank or second-cluster.
	Role     string   `json:"role"`
	Leader   string   `json:"leader,omitempty"`
	Last     uint64   `json:"last"`
	LastTerm uint64   `json:"last_term"`
	Decided  uint64   `json:"decided"`
	Applied  uint64   `json:"applied"`
	Snapshot uint64   `json:"snapshot"`
	Voters   []string `json:"voters,omitempty"`
	// Terms divides the slots after the snapshot into runs of one term, and has each
	// run's first slot and its term. Term 0 says that the log holds nothing there.
	Terms [][2]uint64 `json:"terms,omitempty"`
	// Unwatched says that Last, LastTerm and Terms are not known.
	Unwatched bool `json:"unwatched,omitempty"`
}

// A StateTracer is an [Embedder] that traces the state of its process. In a world with a
// Tracer it is called in each turn, before any event that comes of that turn.
type StateTracer interface {
	// TraceState adds a state event, if the state has changed.
	TraceState()
}

func (w *World) beginTurn(embedder Embedder) {
	if w.Tracer != nil {
		w.turning, _ = embedder.(StateTracer)
	}
}

func (w *World) endTurn() {
	if turning := w.turning; turning != nil {
		w.turning = nil
		turning.TraceState()
	}
}

// Trace adds an event to the trace, if there is one.
func (w *World) Trace(e Event) {
	if w.Tracer != nil {
		if turning := w.turning; turning != nil { // a violation may come in the middle of a turn
			w.endTurn()
			w.turning = turning
		}
		e.Time = int64(w.now)
		w.Tracer(e)
	}
}

func (w *World) tracePacket(what string, p *Packet, node, peer *Node) {
	if w.Tracer != nil {
		kind, epoch := w.Describe(p)
		w.Trace(Event{Type: what, Node: node.Label, Peer: peer.Label, ID: p.ID, Kind: kind, Term: epoch, Bytes: len(p.Frame)})
	}
}

// WithClocks returns a function for [World.Tracer] that gives the events of one run
// their vector clocks, and passes them on. It works from the trace alone, so no frame
// carries a clock, and the run is the same with it as without.
//
// A member's clock goes on through its restarts, as its disk does.
func WithClocks(next func(Event)) func(Event) {
	latest, sent := map[string]logical.Vector{}, map[uint64]logical.Vector{}
	return func(e Event) {
		if e.Node != "" {
			e.Clock = latest[e.Node].Clone()
			if e.Type == "receive" {
				e.Clock.Merge(sent[e.ID])
				e.Sent = sent[e.ID].Get(e.Peer)
			}
			e.Clock.Tick(e.Node)
			if latest[e.Node] = e.Clock; e.Type == "send" {
				sent[e.ID] = e.Clock // kept for good, as a packet may come late or twice
			}
		}
		next(e)
	}
}
