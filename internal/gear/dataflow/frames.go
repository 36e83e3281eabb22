package dataflow

import (
	"cmp"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/clock/logical"
)

// Protocol names the format of the frames.
const Protocol = "gear/1"

// A frame is a header, and then messages to its end, each after its length. Numbers
// are varints, but for the incarnations.
//
//	| from | to | source: 8 | target: 8 | flags: 1 | received | gap | round | first | messages
type header struct {
	from, to       string
	source, target uint64 // the sender's incarnation, and what it takes the receiver's to be
	flags          byte
	received       uint64 // how many messages the sender has had
	gap            uint64 // unless zero, a round in which it missed the next
	round          uint64 // rises each time that the sender goes back
	first          uint64 // how many messages precede those of this frame
}

const (
	flagProbe   = 1 << iota // asks for an answer at once
	flagGoodbye             // the sender's last frame
)

// The kinds of message. Each is its kind and then these fields, of which a value is
// its type and its bytes, and a clock is left out by a node that keeps no trace.
const (
	kindPut     byte = iota + 1 // key, value, clock
	kindWatch                   // claim, gear, inputs: key, type, peek, other types
	kindPresent                 // claim
	kindAbsent                  // claim
	kindReserve                 // claim, first site, last site
	kindGranted                 // claim, values, clock
	kindRefused                 // claim
	kindFailed                  // claim, why
	kindCommit                  // claim
	kindRelease                 // claim
	kindCancel                  // claim

	// No gear can run for the arrival of those below, unless a put is blocked.

	kindCredit   // key, credits
	kindMarker   // snapshot, timeout, values, to the parent
	kindDeclined // snapshot
	kindPart     // snapshot, part
	kindDone     // snapshot, fault
	kindOutcome  // snapshot, outcome
)

func (h *header) append(b []byte) []byte {
	b = wire.AppendBytes(wire.AppendBytes(b, h.from), h.to)
	b = append(wire.AppendWord(wire.AppendWord(b, h.source), h.target), h.flags)
	for _, number := range [...]uint64{h.received, h.gap, h.round, h.first} {
		b = wire.AppendUint(b, number)
	}
	return b
}

// readHeader returns the names apart, so that they need not be copied.
func readHeader(r *wire.Reader) (from, to []byte, h header) {
	from, to = r.Bytes(), r.Bytes()
	return from, to, header{
		source: r.Word(), target: r.Word(), flags: r.Byte(), received: r.Uint(), gap: r.Uint(), round: r.Uint(), first: r.Uint(),
	}
}

// about begins a message about a claim.
func about(kind byte, claim uint64) []byte {
	return wire.AppendUint(append(make([]byte, 0, 16), kind), claim)
}

func appendValue(b []byte, v Value) []byte {
	return wire.AppendBytes(wire.AppendBytes(b, v.Type), v.Data)
}

func readValue(r *wire.Reader) Value { return Value{Type: r.Text(), Data: r.Bytes()} }

// appendInput gives an input with no filter an empty type.
func appendInput(b []byte, in Input) []byte {
	f := cmp.Or(in.Filter, &Filter{})
	b = wire.AppendBool(wire.AppendBytes(wire.AppendBytes(b, in.Key), f.Type), in.Peek)
	return wire.AppendList(b, f.Others, wire.AppendBytes)
}

func readInput(r *wire.Reader) Input {
	in := Input{Key: r.Text(), Filter: &Filter{Type: r.Text()}, Peek: r.Bool()}
	for range r.CountUpTo(MaxOthers) {
		in.Filter.Others = append(in.Filter.Others, r.Text())
	}
	if in.Filter.Type == "" {
		in.Filter = nil
	}
	return in
}

func readClock(r *wire.Reader) (clock logical.Vector) {
	if r.Len() > 0 {
		clock.Decode(r)
	}
	return clock
}
