package pbft

import (
	"cmp"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// The messageLog holds the messages and certificates of the slots that are undecided
// here, or above the low watermark (§4.2, §4.3).
type messageLog struct {
	decided *log

	slots  window
	stable message.Certificate // the last stable checkpoint, whose slot is the low watermark
}

// betweenWatermarks reports whether this node may vote on a slot (§4.3). The
// bound keeps a faulty primary from using up the sequence numbers, or the disk.
func (l *messageLog) betweenWatermarks(number engine.Slot) bool {
	return number > l.stable.Slot && number <= l.stable.Slot+message.Window
}

// isNear reports whether a slot is one of the next to be decided here.
func (l *messageLog) isNear(number engine.Slot) bool {
	return number > l.decided.tip.Slot && number <= l.decided.tip.Slot+message.Window
}

// assigned returns the slots above a given one that have an entry in a view, and that
// this node may still vote on. The result may be part of the log's own window, and must not be changed.
func (l *messageLog) assigned(view message.View, above engine.Slot) window {
	open := l.slots.above(max(l.decided.tip.Slot, l.stable.Slot)).above(above)
	if unassigned := func(s *slot) bool { return !s.assignedIn(view) }; slices.ContainsFunc(open, unassigned) {
		return slices.DeleteFunc(slices.Clone(open), unassigned)
	}
	return open
}

// prepared returns the paper's set P (§4.4): the latest proof for each slot above the checkpoint.
func (l *messageLog) prepared() (proofs []message.Proof) {
	for _, s := range l.slots.above(l.stable.Slot) {
		if s.prepared != nil {
			proofs = append(proofs, *s.prepared)
		}
	}
	return proofs
}

// trim drops what no view change and no decision can need.
func (l *messageLog) trim() {
	l.slots = slices.DeleteFunc(l.slots, func(s *slot) bool {
		if s.number <= l.stable.Slot {
			return !l.isNear(s.number)
		}
		return s.number <= l.decided.tip.Slot && s.prepared == nil
	})
}

// forgetErasBefore drops the votes that no longer bind anyone.
func (l *messageLog) forgetErasBefore(era message.Era) {
	for _, s := range l.slots {
		if s.statement.View.Era() != era {
			s.statement = message.Statement{}
		}
		if s.prepared != nil && s.prepared.View.Era() != era {
			s.prepared = nil
		}
	}
	l.trim()
}

// A window holds slots in order.
type window []*slot

func (w window) search(number engine.Slot) (int, bool) {
	return slices.BinarySearchFunc(w, number, func(s *slot, number engine.Slot) int { return cmp.Compare(s.number, number) })
}

func (w window) find(number engine.Slot) *slot {
	if i, found := w.search(number); found {
		return w[i]
	}
	return nil
}

func (w *window) open(number engine.Slot) *slot {
	i, found := w.search(number)
	if !found {
		*w = slices.Insert(*w, i, &slot{number: number})
	}
	return (*w)[i]
}

func (w window) above(number engine.Slot) window {
	i, _ := w.search(number + 1)
	return w[i:]
}

// A slot is the state of the agreement on one sequence number.
type slot struct {
	number engine.Slot

	// The entry, and this node's prepare for it, as of the last view that gave
	// it one. The statement is zero if none has.
	entry     message.Entry
	statement message.Statement
	// prePrepare is the primary's signature, if the entry came with one.
	prePrepare engine.Signature
	assignedAt process.Time

	// batches has every batch that the slot was ever offered. An earlier view's
	// may come back, and then someone must still have it.
	batches []storedBatch
	// prepared is the latest prepared certificate, and preparedIn its record.
	prepared   *message.Proof
	preparedIn engine.WriteSeq

	prepares, commits votes
}

type storedBatch struct {
	digest message.Digest
	write  engine.WriteSeq
	size   int64
}

func (s *slot) take(m message.PrePrepare, write engine.WriteSeq, size int) {
	s.entry, s.statement, s.prePrepare = m.Entry, m.Statement(), m.Signature
	s.batches = append(s.batches, storedBatch{digest: m.Entry.Batch, write: write, size: int64(size)})
}

func (s *slot) assignedIn(view message.View) bool {
	return s.statement.Claim != 0 && s.statement.View == view
}

func (s *slot) preparedInView(view message.View) bool {
	return s.prepared != nil && s.prepared.View == view
}

func (s *slot) batch(digest message.Digest) (storedBatch, bool) {
	for _, b := range slices.Backward(s.batches) {
		if b.digest == digest {
			return b, true
		}
	}
	return storedBatch{}, false
}

// primaryVote returns the pre-prepare, which stands for the primary's prepare.
func (s *slot) primaryVote() vote {
	return vote{Statement: s.statement, signature: s.prePrepare, checked: true}
}

// commitStatement is what a commit for the slot's entry states.
func (s *slot) commitStatement() message.Statement {
	return message.Statement{Claim: message.Commits, View: s.statement.View, Slot: s.number, Digest: s.statement.Digest}
}

func (s *slot) prepareBy(voter message.Voter) message.Prepare {
	return message.Prepare{
		View: s.statement.View, Slot: s.number, Digest: s.statement.Digest, Signature: s.prepares[voter].signature, Primary: s.prePrepare,
	}
}

func (s *slot) commitBy(voter message.Voter) message.Commit {
	return message.Commit{View: s.statement.View, Slot: s.number, Digest: s.statement.Digest, Signature: s.commits[voter].signature}
}
