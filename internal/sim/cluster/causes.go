package cluster

import "github.com/synod/synod/internal/clock/logical"

// WithClocks returns a function for [Options.Trace] that gives the events of one run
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

// traceFork shows the copying of a member's disk as a message, since that is how its twin
// comes to know what it knew.
func (c *Cluster) traceFork(original, twin *Member) {
	c.Trace(Event{Type: "send", Node: original.Label, Peer: twin.Label, Kind: "disk"})
	c.Trace(Event{Type: "receive", Node: twin.Label, Peer: original.Label, Kind: "disk"})
}
