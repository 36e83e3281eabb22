package leader

import (
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
)

// ReadRounds holds a leader's unanswered barriers.
//
// What a leader has decided is a valid answer once a quorum has confirmed that it
// still led at some moment after the question arrived. So heartbeats carry a round
// number, and a question waits for a round that starts after it. Numbers are never
// reused within an epoch, so no delayed reply can confirm a later round.
type ReadRounds struct {
	Round   uint64     // the newest that has started
	Waiting []Question // oldest first; at most one for each member
}

// A Question is a barrier that may be answered once Round is confirmed.
type Question struct {
	From  engine.NodeID
	ID    uint64
	Round uint64
}

// Add takes a member's question, in place of its earlier one.
func (q *ReadRounds) Add(from engine.NodeID, id uint64) {
	q.Waiting = slices.DeleteFunc(q.Waiting, func(old Question) bool { return old.From == from })
	q.Waiting = append(q.Waiting, Question{From: from, ID: id, Round: q.Round + 1})
}

// Answer gives the decided slot to each question of a round up to the confirmed one. It
// calls reply for those of other members.
func (q *ReadRounds) Answer(cfg *engine.Config, confirmed uint64, decided engine.Slot, reply func(Question)) {
	for ; len(q.Waiting) > 0 && q.Waiting[0].Round <= confirmed; q.Waiting = q.Waiting[1:] {
		if w := q.Waiting[0]; w.From == cfg.Self {
			cfg.Out.Barriers = append(cfg.Out.Barriers, engine.Barrier{ID: w.ID, Slot: decided})
		} else {
			reply(w)
		}
	}
}

// start begins a round if a question is waiting for one, and reports whether it did.
func (q *ReadRounds) start() bool {
	if len(q.Waiting) == 0 || q.Waiting[len(q.Waiting)-1].Round <= q.Round {
		return false
	}
	q.Round++
	return true
}
