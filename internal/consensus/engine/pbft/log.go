package pbft

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// log is the decided slots that the journal still holds.
type log struct {
	decisions  []decision
	tip        engine.Position   // of the last decided slot, held or not
	membership engine.Membership // as of that slot
}

type decision struct {
	engine.Decision
	proof engine.WriteSeq // the record with the commits
	size  int64           // with engine.SlotOverhead
}

func newDecision(at engine.Position, batch storedBatch, proof engine.WriteSeq) decision {
	return decision{Decision: engine.Decision{Position: at, Write: batch.write}, proof: proof, size: batch.size + engine.SlotOverhead}
}

// released returns the last slot that the log no longer holds.
func (l *log) released() engine.Slot { return l.tip.Slot - engine.Slot(len(l.decisions)) }

// from returns the decisions from a slot above l.released() on.
func (l *log) from(slot engine.Slot) []decision { return l.decisions[slot-l.released()-1:] }

// A position's EngineState is a hash chained over the entries, and then the era that follows:
//
//	0                                         28     32
//	+-----------------------------------------+------+
//	| SHA-224(the one before, entry's digest) | era  |
//	+-----------------------------------------+------+
func eraAfter(at engine.Position) message.Era {
	return message.Era(binary.LittleEndian.Uint32(at.EngineState[sha256.Size224:]))
}

func parentOf(at engine.Position) uint64 { return binary.LittleEndian.Uint64(at.EngineState[:]) }

// advance returns the position after one more entry.
func advance(at engine.Position, e message.Entry, digest message.Digest) engine.Position {
	next := engine.Position{Slot: at.Slot + 1, Time: at.Time}
	// A view change can bring back an entry and replace the one before it. Both
	// steps may then measure the same stretch of time.
	if e.Parent == parentOf(at) {
		next.Time += e.Step
	}
	era := eraAfter(at)
	if e.Readmits.ID != 0 {
		era++
	}
	chained := sha256.Sum224(append(at.EngineState[:], digest[:]...))
	binary.LittleEndian.PutUint32(next.EngineState[copy(next.EngineState[:], chained[:]):], uint32(era))
	return next
}

func (l *log) extend(e message.Entry, batch storedBatch, proof engine.WriteSeq) {
	l.tip = advance(l.tip, e, e.Digest())
	d := newDecision(l.tip, batch, proof)
	if e.Readmits.ID != 0 {
		l.membership = readmitted(l.membership, e.Readmits, d.Slot)
		d.Membership = new(l.membership)
	}
	l.decisions = append(l.decisions, d)
}
