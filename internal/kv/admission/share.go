package admission

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/store"
)

// A Share is one reply's part of the budget. A nil one stands for a small reply.
type Share struct {
	budget *Budget
	pool   *pool
	client Client
	weight store.Weight

	ofConn, ofMember claim
	// These are of the slow pool.
	overdue, aged     claim
	granted, released bool
	// moved says that the reply has made progress since the last look.
	moved, stalled bool

	// These stop its timers, and are nil where there is none.
	stopWaiting, stopOverdue, stopAging, stopLooking func()
}

// after calls fn under the lock, unless the share has been released by then.
func (s *Share) after(d time.Duration, fn func()) (stop func()) {
	b := s.budget
	return b.timer(d, func() {
		b.lock.Lock()
		defer b.lock.Unlock()
		if !s.released {
			fn()
			b.evict()
		}
	})
}

func (s *Share) grant() {
	limits := &s.budget.limits
	if s.granted = true; s.ofMember.room != nil {
		s.stopOverdue = s.after(limits.Overdue, s.countAsSlow)
	}
	s.stopAging = s.after(limits.MaxWait, s.age)
}

// countAsSlow leaves the reply on the member's account until the slow pool has room for it.
func (s *Share) countAsSlow() {
	slow := &s.budget.slow
	s.overdue = claim{bytes: min(s.weight.Own, slow.size), granted: s.ofMember.withdraw}
	s.overdue.stake(slow)
}

func (s *Share) slowBytes() int64 { return s.overdue.bytes + s.aged.bytes }

// age is for a reply that has been unsent for long. What it shares may have been compacted by now.
// And a front end may never learn that a broken connection has dropped it, whose name another may get.
func (s *Share) age() {
	s.leaveConn()
	slow := &s.budget.slow
	s.aged = claim{bytes: min(s.weight.Total(), slow.size) - s.overdue.bytes, granted: func() {}}
	s.aged.stake(slow)
}

// Progress says that the reply has been queued for its client, or that the client has taken some of it.
func (s *Share) Progress() {
	if s == nil || s.client.HangUp == nil {
		return
	}
	s.budget.lock.Lock()
	defer s.budget.lock.Unlock()
	if s.moved = s.stopLooking != nil; !s.moved && !s.released {
		s.unstall()
		s.stopLooking = s.after(s.budget.limits.Stalled, s.look)
	}
}

func (s *Share) look() {
	if s.moved {
		s.moved, s.stopLooking = false, s.after(s.budget.limits.Stalled, s.look)
		return
	}
	s.stalled, s.stopLooking, s.budget.stalled = true, nil, append(s.budget.stalled, s)
}

func (s *Share) unstall() {
	if b := s.budget; s.stalled {
		s.stalled, b.stalled = false, slices.DeleteFunc(b.stalled, func(other *Share) bool { return other == s })
	}
}

// Release may be called any number of times.
func (s *Share) Release() {
	if s != nil {
		s.budget.lock.Lock()
		defer s.budget.lock.Unlock()
		s.release()
	}
}

func (s *Share) release() {
	if s.released {
		return
	}
	s.released = true
	for _, stop := range [...]func(){s.stopWaiting, s.stopOverdue, s.stopAging, s.stopLooking} {
		if stop != nil {
			stop()
		}
	}
	s.unstall()
	s.aged.withdraw()
	s.overdue.withdraw()
	s.ofMember.withdraw()
	s.leaveConn()
}

func (s *Share) leaveConn() {
	conn := s.ofConn.room
	if s.ofConn.withdraw(); conn != nil && conn.taken == 0 { // so nothing waits either
		delete(s.pool.conns, s.client.Conn)
	}
}
