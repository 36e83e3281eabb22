package paxos

import (
	"cmp"
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
)

// A vote is an open entry of one survivor.
type vote struct {
	*entry
	survivor int
}

// RecoverTail implements engine.TailRecoverer. As in phase 1, each slot gets the value that
// was accepted in the highest ballot.
//
// A ballot proposes values of its own only above every slot that a quorum reported.
// So from the first of them on, no earlier ballot had a value chosen. What those left
// there is superseded: to run it would undo writes that were acknowledged.
//
// Stamps count only in a chain, as ever. A gap is taken not to have broken one, since
// a value is seldom lost.
func (p *Paxos) RecoverTail(survivors []engine.Engine) engine.Tail {
	at, tail := p.log.position, engine.Tail{Last: p.log.decided()}
	opened := p.lastOpened(survivors)
	for _, v := range p.openVotes(survivors) {
		held := engine.Undecided{Position: engine.Position{Slot: v.slot}, Survivor: v.survivor, Write: v.write}
		if v.slot == tail.Last || v.accepted < opened {
			tail.Superseded = append(tail.Superseded, held)
			continue
		}
		if v.Kind == ChainStart || v.Kind != NoOp && (v.Origin == at.chain || v.slot > tail.Last+1) {
			at.chain, at.time = v.Origin, max(at.time, v.Stamp)
		} else {
			at.chain = 0
		}
		opened, held.Time = max(opened, v.openedBy()), at.time
		tail.Kept, tail.Last = append(tail.Kept, held), v.slot
	}
	return tail
}

// openedBy returns the ballot that the value shows to have been opened, or zero.
func (v Value) openedBy() Ballot {
	if v.Kind == NoOp {
		return 0
	}
	return v.Origin
}

// lastOpened returns the highest ballot that the decided slots of this era show to
// have been opened.
func (p *Paxos) lastOpened(survivors []engine.Engine) (opened Ballot) {
	for _, each := range survivors {
		l := &each.(*Paxos).log
		if l.era != p.log.era {
			continue
		}
		opened = max(opened, l.chain)
		for _, e := range l.settled {
			if e.slot > l.era {
				opened = max(opened, e.openedBy())
			}
		}
	}
	return opened
}

// openVotes returns the votes of this era above the decided slots: by slot, and then
// the highest ballot first.
func (p *Paxos) openVotes(survivors []engine.Engine) (votes []vote) {
	for n, each := range survivors {
		for _, e := range each.(*Paxos).log.open {
			if e.slot > p.log.decided() && e.knew >= p.log.era {
				votes = append(votes, vote{e, n})
			}
		}
	}
	slices.SortStableFunc(votes, func(a, b vote) int { return cmp.Or(cmp.Compare(a.slot, b.slot), cmp.Compare(b.accepted, a.accepted)) })
	return votes
}
