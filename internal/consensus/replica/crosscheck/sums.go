package crosscheck

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// Sums has the checksums of the results of a run of slots.
type Sums struct {
	// Slots is how many one round compares at most. At least twice as many are kept, for peers that lag.
	Slots int

	first  engine.Slot
	totals []total // from that slot on; only differences between them mean anything
}

type total struct {
	sum  uint64
	time time.Duration
}

func (s *Sums) last() engine.Slot { return s.first + engine.Slot(max(len(s.totals)-1, 0)) }

// Add takes the next slots. After a gap, which a snapshot leaves, it forgets the earlier ones.
func (s *Sums) Add(slots []apply.SlotSum) {
	for _, each := range slots {
		if len(s.totals) == 0 || each.Slot != s.last()+1 {
			s.first, s.totals = each.Slot-1, append(s.totals[:0], total{})
		}
		s.totals = append(s.totals, total{sum: s.totals[len(s.totals)-1].sum + each.Sum, time: each.Time})
	}
	if excess := len(s.totals) - 2*s.Slots - 1; excess > s.Slots {
		s.first, s.totals = s.first+engine.Slot(excess), slices.Delete(s.totals, 0, excess)
	}
}

// Answer reports false if the slots have yet to be applied.
func (s *Sums) Answer(q Question) (_ Answer, applied bool) {
	switch {
	case q.Through > s.last():
		return Answer{}, false
	case q.After < s.first:
		return Answer{Question: q, From: s.first}, true
	case s.totals[q.Through-s.first].time != q.Time:
		return Answer{Question: q}, true
	}
	return Answer{Question: q, Known: true, Sum: s.totals[q.Through-s.first].sum - s.totals[q.After-s.first].sum}, true
}

// since returns the sum of the slots after one, or of as many of the latest as a round takes.
func (s *Sums) since(after engine.Slot) Answer {
	last := s.last()
	if after = max(after, s.first, last-min(last, engine.Slot(s.Slots))); after >= last {
		return Answer{Question: Question{Through: after}}
	}
	own, _ := s.Answer(Question{After: after, Through: last, Time: s.totals[last-s.first].time})
	return own
}
