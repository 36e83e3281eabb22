package pbft

import (
	"cmp"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// A window holds, in order, the slots that are undecided here or above the low
// watermark.
type window []*slot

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
	// prepared is the latest proof, and preparedIn its record.
	prepared   *message.Proof
	preparedIn engine.WriteSeq

	prepares, commits [message.MaxVoters]ballot
}

type storedBatch struct {
	digest message.Digest
	write  engine.WriteSeq
	size   int64
}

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

// betweenWatermarks reports whether this node may vote on a slot (§4.3). The
// bound keeps a faulty primary from using up the sequence numbers, or the disk.
func (p *PBFT) betweenWatermarks(number engine.Slot) bool {
	return number > p.stable.Slot && number <= p.stable.Slot+message.Window
}

// isNear reports whether a slot is one of the next to be decided here.
func (p *PBFT) isNear(number engine.Slot) bool {
	return number > p.log.tip.Slot && number <= p.log.tip.Slot+message.Window
}

// slotFor returns the slot that a peer's vote is for, or nil if it is of no use.
func (p *PBFT) slotFor(from *peer, view message.View, number engine.Slot) *slot {
	switch {
	case !p.seated || view.Era() != p.era() || number <= p.log.tip.Slot:
	case p.betweenWatermarks(number) || p.isNear(number):
		return p.window.open(number)
	case number > p.stable.Slot:
		p.blame(from, engine.OutOfWindow, "")
	}
	return nil
}

// trimWindow drops what no view change and no decision can need.
func (p *PBFT) trimWindow() {
	p.window = slices.DeleteFunc(p.window, func(s *slot) bool {
		if s.number <= p.stable.Slot {
			return !p.isNear(s.number)
		}
		return s.number <= p.log.tip.Slot && s.prepared == nil
	})
}

// open returns the slots that this node may still vote on.
func (p *PBFT) open() window { return p.window.above(max(p.log.tip.Slot, p.stable.Slot)) }
