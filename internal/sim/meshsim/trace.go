package meshsim

import (
	"math"
	"slices"
	"time"

	"github.com/synod/synod/internal/sim"
)

// Traced is one event of a run.
type Traced struct {
	// Event is a send, a receive, or an estimate when a node's means have changed. A round's
	// sends are at its start, and all that follows from them half way through.
	sim.Event
	// Means are in the order of the quantities, with NaN where the node has none.
	Means []float64
}

// A Tracer turns what a simulated network does into events. A nil one does nothing.
type Tracer struct {
	tell  func(Traced)
	name  func(node int) string
	round time.Duration
	sent  int
	means map[int][]float64 // as last told
}

// NewTracer returns nil if tell is.
func NewTracer(tell func(Traced), name func(node int) string, round time.Duration) *Tracer {
	if tell == nil {
		return nil
	}
	return &Tracer{tell: tell, name: name, round: round, means: map[int][]float64{}}
}

// at returns the time of a round's start, or of its middle.
func (t *Tracer) at(round, halves int) int64 { return int64(t.round) * int64(2*round+halves) / 2 }

// Sent tells of a message, and returns its id.
func (t *Tracer) Sent(round, from, to int, kind string) (id int) {
	if t == nil {
		return 0
	}
	t.sent++
	t.tell(Traced{Event: sim.Event{Time: t.at(round, 0), Type: "send", Node: t.name(from), Peer: t.name(to), ID: uint64(t.sent), Kind: kind}})
	return t.sent
}

// Received tells that a message has arrived.
func (t *Tracer) Received(round, from, to, id int, kind string) {
	if t != nil {
		t.tell(Traced{Event: sim.Event{Time: t.at(round, 1), Type: "receive", Node: t.name(to), Peer: t.name(from), ID: uint64(id), Kind: kind}})
	}
}

// EndRound tells of each node whose means are not what they were.
func (t *Tracer) EndRound(round, nodes int, meansOf func(node int) []float64) {
	if t == nil {
		return
	}
	same := func(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }
	for node := range nodes {
		if means := meansOf(node); !slices.EqualFunc(means, t.means[node], same) {
			t.means[node] = means
			t.tell(Traced{sim.Event{Time: t.at(round, 1), Type: "estimate", Node: t.name(node)}, means})
		}
	}
}
