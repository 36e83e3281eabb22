package apply

import (
	"slices"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
)

const (
	// MaxUrgentSize is the size, in bytes, above which no command is urgent.
	MaxUrgentSize = 8 << 10
	// maxRelayBytes bounds the results of one Relay.
	maxRelayBytes = 128 << 10
)

// An Urgency picks the commands that overtake others. A nil one picks none. It
// affects no state, so members need not agree on it.
type Urgency func(cmd []byte) bool

// UrgencyOf returns that of a machine.
func UrgencyOf(m machine.StateMachine) Urgency {
	if u, ok := m.(machine.UrgentMachine); ok {
		return u.Urgent
	}
	return nil
}

// Covers reports whether a command is urgent.
func (f Urgency) Covers(cmd []byte) bool { return f != nil && len(cmd) <= MaxUrgentSize && f(cmd) }

func (f Urgency) coversAll(u Bundle) bool {
	return len(u.Commands) > 0 && !slices.ContainsFunc(u.Commands, func(c Command) bool { return !f.Covers(c.Data) || isPiece(c.ID) })
}

// IsUrgent reports whether encoded items are all session requests, or bundles of urgent commands.
// A session request is urgent because its member can propose nothing without it.
func (r *Reader) IsUrgent(items []byte, f Urgency) bool {
	urgent := true
	err := r.Read(items, func(OpenSession) {}, func(u Bundle) { urgent = urgent && f.coversAll(u) })
	return urgent && err == nil
}

// A Relay is the outcome of an urgent bundle, for its origin:
//
//	origin(8) session seq count result...
type Relay struct {
	Origin  engine.NodeID
	Session engine.Slot
	Outcome
}

// RelayUrgent makes reports hold the Relays of such commands.
func (s *State) RelayUrgent(f Urgency) { s.urgent = f }

// isStale reports whether the origin has since said that it is done with the bundle.
func (s *State) isStale(r Relay) bool {
	owner := s.session(r.Origin)
	return owner == nil || owner.Opened != r.Session || r.Seq < owner.floor
}

// AppendTo appends the encoding of r.
func (r Relay) AppendTo(b []byte) []byte {
	return appendOutcome(wire.AppendUint(wire.AppendWord(b, r.Origin), r.Session), r.Outcome)
}

// ReadRelay decodes what AppendTo wrote.
func ReadRelay(in *wire.Reader) Relay {
	r := Relay{Origin: engine.NodeID(in.Word()), Session: engine.Slot(in.Uint()), Outcome: readOutcome(in)}
	if sizeOf(r.Results) > maxRelayBytes {
		in.Fail()
	}
	return r
}
