package pbft

import (
	"cmp"
	"maps"
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// An assignment is an entry that some view gave to a slot.
type assignment struct {
	entry message.Entry
	view  message.View
	// votes counts the prepares that the survivors know of.
	votes int
}

// remains is what the survivors hold of one era, above the decided slots.
type remains struct {
	survivors []*PBFT
	bySlot    map[engine.Slot][]assignment
	// fresh has, for a view, a slot from which its primary proposed new entries.
	fresh map[message.View]engine.Slot
	// view is the latest that any survivor has reached.
	view message.View
}

// RecoverTail implements engine.TailRecoverer. A slot that was decided keeps its entry in
// every later view, so the entry of the last view is the one to take, and of two in
// one view, that with more votes. Each survivor vetted a batch before it stored it.
//
// A view proposes new entries only above all that may have been decided before it.
// What earlier views left there is superseded: to run it would undo writes that were
// acknowledged.
func (p *PBFT) RecoverTail(survivors []engine.Engine) engine.Tail {
	r := remains{bySlot: map[engine.Slot][]assignment{}, fresh: map[message.View]engine.Slot{}}
	at, tail, broken := p.log.tip, engine.Tail{Last: p.log.tip.Slot}, false
	for _, each := range survivors {
		s := each.(*PBFT)
		r.add(s, at)
		tail.Last = max(tail.Last, s.messages.stable.Slot)
	}
	r.notePast(at, p.replicas.quorum())
	for _, number := range slices.Sorted(maps.Keys(r.bySlot)) {
		for rank, a := range r.ranked(number) {
			held, stored := r.batchOf(number, a.entry)
			if rank > 0 || r.supersedes(number, a.view) {
				tail.Superseded = append(tail.Superseded, held)
				continue
			}
			if broken = broken || number > at.Slot+1; broken { // the hashes are lost, but not the steps
				at.Slot, at.Time = number, at.Time+a.entry.Step
			} else {
				at = advance(at, a.entry, a.entry.Digest())
			}
			if held.Time, tail.Last = at.Time, max(tail.Last, number); stored {
				tail.Kept = append(tail.Kept, held)
			}
		}
	}
	return tail
}

func (r *remains) add(p *PBFT, tip engine.Position) {
	r.survivors = append(r.survivors, p)
	if p.view.era() != eraAfter(tip) {
		return // its votes are void
	}
	if r.view = max(r.view, p.view.number); p.view.newView != nil {
		r.noteFresh(p.view.number, p.view.firstFree)
	}
	for _, s := range p.messages.slots {
		if s.statement.Claim != 0 && s.prePrepare != (engine.Signature{}) {
			r.noteFresh(s.statement.View, s.number)
		}
		if s.statement.Claim != 0 && s.number > tip.Slot {
			r.assign(s.number, assignment{s.entry, s.statement.View, 1})
		}
		if s.prepared != nil && s.number > tip.Slot {
			r.assign(s.number, assignment{s.prepared.Entry, s.prepared.View, len(s.prepared.Votes)})
		}
	}
}

func (r *remains) assign(number engine.Slot, a assignment) {
	known := r.bySlot[number]
	if i := slices.IndexFunc(known, func(b assignment) bool { return b.view == a.view && b.entry == a.entry }); i >= 0 {
		known[i].votes += a.votes
	} else {
		r.bySlot[number] = append(known, a)
	}
}

func (r *remains) noteFresh(view message.View, from engine.Slot) {
	r.fresh[view] = min(cmp.Or(r.fresh[view], from), from)
}

// notePast is for survivors that keep no trace of the view which decided the last
// slots. If the next entry was proposed after other slots than those, then a later view
// went on without it. A primary can lie about that, so an entry that has a quorum's
// prepares, in the latest view that is known, is still believed.
func (r *remains) notePast(tip engine.Position, quorum int) {
	next := r.ranked(tip.Slot + 1)
	if len(next) == 0 {
		return
	}
	a := next[0]
	inherited, believed := r.fresh[a.view] == 0 || r.fresh[a.view] > tip.Slot+1, a.view == r.view && a.votes >= quorum
	if a.entry.Parent != parentOf(tip) && !inherited && !believed {
		r.noteFresh(a.view+1, tip.Slot+1)
	}
}

// ranked returns a slot's assignments, the likeliest to have been decided first.
func (r *remains) ranked(number engine.Slot) []assignment {
	known := r.bySlot[number]
	slices.SortStableFunc(known, func(a, b assignment) int { return cmp.Or(cmp.Compare(b.view, a.view), cmp.Compare(b.votes, a.votes)) })
	return known
}

func (r *remains) supersedes(number engine.Slot, view message.View) bool {
	return slices.ContainsFunc(slices.Sorted(maps.Keys(r.fresh)), func(later message.View) bool { return later > view && r.fresh[later] <= number })
}

// batchOf finds an entry's batch, which may be with another survivor than the entry.
func (r *remains) batchOf(number engine.Slot, e message.Entry) (_ engine.Undecided, stored bool) {
	held := engine.Undecided{Position: engine.Position{Slot: number}}
	for n, p := range r.survivors {
		if s := p.messages.slots.find(number); s != nil {
			if b, ok := s.batch(e.Batch); ok {
				held.Survivor, held.Write = n, b.write
				return held, true
			}
		}
	}
	return held, e.Batch == message.Digest{}
}
