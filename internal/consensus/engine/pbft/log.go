package pbft

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// log is the decided slots that the journal still holds.
type log struct {
	decisions []decision
	tip       engine.Position // of the last decided slot, held or not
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

// Decision implements engine.Engine.
func (p *PBFT) Decision(slot engine.Slot) engine.Decision { return p.log.from(slot)[0].Decision }

// A mark is a hash chained over the entries, and then the era that follows:
//
//	0                                         28     32
//	+-----------------------------------------+------+
//	| SHA-224(the mark before, entry's digest) | era |
//	+-----------------------------------------+------+
func eraAfter(at engine.Position) message.Era {
	return message.Era(binary.LittleEndian.Uint32(at.Mark[sha256.Size224:]))
}

func parentOf(at engine.Position) uint64 { return binary.LittleEndian.Uint64(at.Mark[:]) }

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
	chained := sha256.Sum224(append(at.Mark[:], digest[:]...))
	binary.LittleEndian.PutUint32(next.Mark[copy(next.Mark[:], chained[:]):], uint32(era))
	return next
}

// decide is the one place where a slot becomes final. The proof is good, and is
// of the next slot. The batch is needed only if the window lacks it.
func (p *PBFT) decide(proof message.Proof, batch []byte) {
	s, e := p.window.open(proof.Slot), proof.Entry
	if s.statement.Digest != proof.Digest {
		p.timekeeper.learn(p.now, e.Step)
	}
	stored, ok := s.batch(e.Batch)
	if !ok {
		stored = storedBatch{write: p.journal(message.Learned{Slot: s.number, Batch: e.Batch}, batch), size: int64(len(batch))}
	}
	s.batches = nil
	p.extendLog(e, stored, p.journalProof(message.Decided{Slot: s.number, Entry: e}, proof.Encode()))

	if e.Readmits.ID != 0 {
		p.beginEra()
	}
	if p.trimWindow(); s.number%checkpointInterval == 0 {
		p.checkpoint()
	}
	p.measurePipeline()
}

func (p *PBFT) extendLog(e message.Entry, batch storedBatch, proof engine.WriteSeq) {
	p.log.tip = advance(p.log.tip, e, e.Digest())
	d := newDecision(p.log.tip, batch, proof)
	if e.Readmits.ID != 0 {
		p.membership = readmitted(p.membership, e.Readmits, d.Slot)
		d.Membership = new(p.membership)
	}
	p.log.decisions = append(p.log.decisions, d)
}
