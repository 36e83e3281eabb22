package paxos

import (
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// A RecordKind is one of the kinds of journal record. A later record supersedes an
// earlier.
type RecordKind byte

// The kinds of record. Each begins with its kind, as a byte, and the last slot that
// was decided before it. Then come the fields below. Numbers are varints, a node is
// a word, and a value is as in messages.go.
const (
	// StateRecord holds the promise, and the slot after which the log begins:
	// slot ballot node.
	StateRecord RecordKind = iota + 1
	// AcceptedRecord holds a vote, and comes with the batch: slot ballot value.
	AcceptedRecord
	// RenewedRecord holds a vote for the value that is held already: slot ballot.
	RenewedRecord
	// LearntRecord decides the next slot, and comes with the batch: slot value.
	LearntRecord
	// ChosenRecord decides the next slot with the value that is held already: slot.
	ChosenRecord
)

// A Record is a decoded journal record. Its kind says which fields are set.
type Record struct {
	Kind          RecordKind
	Decided, Slot Slot
	Ballot        Ballot
	PromisedTo    engine.NodeID
	Value         Value
}

func (r Record) encode() []byte {
	b := append(make([]byte, 0, 32), byte(r.Kind))
	b = wire.AppendUint(wire.AppendUint(b, r.Decided), r.Slot)
	switch r.Kind {
	case StateRecord:
		b = wire.AppendWord(wire.AppendUint(b, r.Ballot), r.PromisedTo)
	case AcceptedRecord:
		b = r.Value.appendTo(wire.AppendUint(b, r.Ballot))
	case RenewedRecord:
		b = wire.AppendUint(b, r.Ballot)
	case LearntRecord:
		b = r.Value.appendTo(b)
	case ChosenRecord:
	}
	return b
}

// ReadRecord decodes the head of a journal record.
func ReadRecord(head []byte) (Record, error) {
	in := wire.NewReader(head)
	r := Record{Kind: RecordKind(in.Byte()), Decided: readSlot(in), Slot: readSlot(in)}
	var fits bool
	switch r.Kind {
	case StateRecord:
		r.Ballot, r.PromisedTo = readBallot(in), engine.NodeID(in.Word())
		fits = r.Slot <= r.Decided
	case AcceptedRecord, RenewedRecord:
		if r.Ballot = readBallot(in); r.Kind == AcceptedRecord {
			r.Value = readValue(in, r.Slot)
		}
		fits = r.Ballot > 0 && r.Slot > r.Decided && r.Slot <= r.Decided+engine.MaxOpenSlots
	case LearntRecord, ChosenRecord:
		if r.Kind == LearntRecord {
			r.Value = readValue(in, r.Slot)
		}
		fits = r.Slot == r.Decided+1
	}
	if !fits {
		in.Fail()
	}
	return r, in.Finish()
}

// decidedAfter returns the last slot that the record shows to be decided.
func (r Record) decidedAfter() Slot {
	if r.Kind == LearntRecord || r.Kind == ChosenRecord {
		return r.Slot
	}
	return r.Decided
}
