package dataflow

import (
	"log/slog"

	"github.com/synod/synod/internal/clock/logical"
)

// Traced is output for each event that moves a value, if Config.Trace is set.
type Traced struct {
	// Type is start or return for a gear, and send or receive for a message.
	Type string
	// Kind is gear, put or grant. Text is the gear's name, or the message's first key.
	Kind, Text string
	Peer       string
	// Sent, in a receipt, is the number of the peer's event that sent the message.
	Sent  uint64
	Clock logical.Vector
}

func (n *Node) trace(e Traced) {
	n.clock.Tick(n.cfg.Name)
	e.Clock = n.clock.Clone()
	n.out.Output(e)
}

func (n *Node) traceGear(what string, t *task) {
	if n.cfg.Trace {
		n.trace(Traced{Type: what, Kind: "gear", Text: t.Gear.Name})
	}
}

// stamp appends the clock to a message that is about to be sent.
func (n *Node) stamp(m []byte, l *link, kind, key string) []byte {
	if !n.cfg.Trace {
		return m
	}
	n.trace(Traced{Type: "send", Kind: kind, Text: key, Peer: l.Name})
	return n.clock.Append(m)
}

// traceReceipt leaves out a message from a node that keeps no trace, as its sending
// is in none.
func (n *Node) traceReceipt(l *link, clock logical.Vector, kind, key string) {
	switch {
	case !n.cfg.Trace:
	case clock.Len() > 0:
		n.clock.Merge(clock)
		n.trace(Traced{Type: "receive", Kind: kind, Text: key, Peer: l.Name, Sent: clock.Get(l.Name)})
	case !l.untraced:
		l.untraced = true
		n.out.Log(slog.LevelWarn, "a neighbour keeps no trace, so events that it orders will pass for concurrent; give it a Trace", "neighbour", l.Name)
	}
}
