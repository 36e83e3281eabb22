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

// A tracer has the node's vector clock.
type tracer struct {
	*env
	clock logical.Vector
}

func (tr *tracer) trace(e Traced) {
	tr.clock.Tick(tr.cfg.Name)
	e.Clock = tr.clock.Clone()
	tr.out.Output(e)
}

func (tr *tracer) gear(what string, t *task) {
	if tr.cfg.Trace {
		tr.trace(Traced{Type: what, Kind: "gear", Text: t.Gear.Name})
	}
}

// stamp appends the clock to a message that is about to be sent.
func (tr *tracer) stamp(m []byte, l *link, kind, key string) []byte {
	if !tr.cfg.Trace {
		return m
	}
	tr.trace(Traced{Type: "send", Kind: kind, Text: key, Peer: l.Name})
	return tr.clock.Append(m)
}

// receipt leaves out a message from a node that keeps no trace, as its sending
// is in none.
func (tr *tracer) receipt(l *link, clock logical.Vector, kind, key string) {
	switch {
	case !tr.cfg.Trace:
	case clock.Len() > 0:
		tr.clock.Merge(clock)
		tr.trace(Traced{Type: "receive", Kind: kind, Text: key, Peer: l.Name, Sent: clock.Get(l.Name)})
	case !l.untraced:
		l.untraced = true
		tr.out.Log(slog.LevelWarn, "a neighbour keeps no trace, so events that it orders will pass for concurrent; give it a Trace", "neighbour", l.Name)
	}
}
