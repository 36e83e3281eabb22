package raft

import "github.com/synod/synod/internal/consensus/engine"

// RecoverTail implements engine.TailRecoverer. It takes the log that would win an election
// (§5.4.1), among those that hold the last committed entry. A member's own term
// says nothing of its log, and plays no part.
func (r *Raft) RecoverTail(survivors []engine.Engine) engine.Tail {
	committed, best := r.log.id(r.commit), r
	for _, each := range survivors {
		if s := each.(*Raft); s.log.has(committed) && !best.log.last().atLeast(s.log.last()) {
			best = s
		}
	}
	tail := engine.Tail{Last: best.log.lastIndex(), Linked: true}
	for n, each := range survivors {
		s := each.(*Raft)
		for i := r.commit + 1; s.log.has(committed) && i <= s.log.lastIndex(); i++ {
			e := s.log.at(i)
			held := engine.Undecided{Position: engine.Position{Slot: i, Time: e.time}, Survivor: n, Write: e.write}
			if s == best {
				tail.Kept = append(tail.Kept, held)
			} else if !best.log.has(s.log.id(i)) {
				tail.Superseded = append(tail.Superseded, held) // as in figure 8, it may yet have won
			}
		}
	}
	return tail
}
