package admission

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// ErrNoRoom ends a reply's wait for the budget, once that has lasted [BudgetLimits.MaxWait].
var ErrNoRoom = errors.New("there was no room for the reply")

// BudgetLimits are the sizes and times of a [Budget]. The size of a reply is what it has of its own.
type BudgetLimits struct {
	// A reply of up to Small bytes never waits.
	Small int64
	// One of up to Medium, such as any one key, never waits behind a larger one. Those that
	// are being built or sent have MediumPool, and each connection a quarter of that.
	Medium, MediumPool int64
	// LargePool bounds the other replies. One that is larger still has the pool to itself.
	LargePool int64
	// A reply that is unsent after Overdue moves to SlowPool, once that has room.
	Overdue  time.Duration
	SlowPool int64
	// Stalled is how long a client must have taken nothing of a reply before it can be hung up on. It is at least Overdue.
	Stalled time.Duration
	// MaxWait bounds the wait for room, during which a call keeps old history in memory. A reply that is
	// still unsent after as long again leaves its connection's account, and counts with the bytes that it shares.
	MaxWait time.Duration
}

// fullMemory is the least limit on a member's memory under which its pools have their whole size.
const fullMemory = 2 << 30

// DefaultBudgetLimits returns the limits for real use, in a process that may use so much memory.
func DefaultBudgetLimits(overdue time.Duration, memory int64) BudgetLimits {
	unit := min(max(memory, fullMemory/4), fullMemory) / 64
	return BudgetLimits{
		Small: 64 << 10, Medium: 2 << 20, MediumPool: unit, LargePool: 2 * unit, SlowPool: 4 * unit,
		Overdue: overdue, Stalled: overdue, MaxWait: 2 * time.Minute,
	}
}

// A Timer calls fn after d, and not from within itself, unless stop is called first. A stop may come too late.
type Timer func(d time.Duration, fn func()) (stop func())

// A Budget makes large replies take turns, so that memory does not grow with the number of calls.
//
// A reply counts against the member, and against its connection. If its client has not taken it in
// time, it moves from the member's account to a pool for slow ones. So a connection that is not read
// goes on holding up its own calls, and no others. When that pool is full, room is made by hanging up
// on clients that have stalled. If all are still reading, the link is what is short, and new replies wait.
type Budget struct {
	limits BudgetLimits
	timer  Timer

	lock          calls.Locker
	medium, large pool
	slow          room
	stalled       []*Share // oldest first
}

// A pool is the room for the replies of one class of size.
type pool struct {
	member    room
	connBytes int64
	conns     map[string]*room // by name; those that hold a share or wait for one
}

// NewBudget returns a budget of which nothing is taken.
func NewBudget(l BudgetLimits, lock calls.Locker, timer Timer) *Budget {
	return &Budget{
		limits: l, lock: lock, timer: timer, slow: room{size: l.SlowPool},
		medium: pool{member: room{size: l.MediumPool}, connBytes: l.MediumPool / 4, conns: map[string]*room{}},
		large:  pool{member: room{size: l.LargePool}, connBytes: l.LargePool, conns: map[string]*room{}},
	}
}

// A Client is whom a reply is for.
type Client struct {
	// Conn names its connection.
	Conn string
	// Copies, unless zero, is how many copies of a reply its front end makes on the way. It then shares no bytes.
	Copies int64
	// HangUp ends the connection, and so frees its replies. It must neither block nor use the budget.
	// If it is nil, the front end must itself give up on a client that does not read.
	HangUp func()
}

// A Caller is a call that has a reply to send.
type Caller interface {
	Client() Client
	// Await blocks until there has been a Wake, or fails once the call is given up.
	Await() error
	// Wake is called at most once. It must neither block nor use the budget.
	Wake()
}

// IsFree reports whether a reply is so small that it needs no share.
func (b *Budget) IsFree(w store.Weight) bool { return w.Total() <= b.limits.Small }

// Reserve waits until there is room for a reply. It fails with ErrNoRoom, or as the caller's Await does.
func (b *Budget) Reserve(caller Caller, w store.Weight) (*Share, error) {
	if b.IsFree(w) {
		return nil, nil
	}
	s := b.ask(caller, w)
	if err := caller.Await(); err != nil {
		s.Release()
		return nil, err
	}
	if !s.granted { // it does not change after the Wake
		return nil, ErrNoRoom
	}
	return s, nil
}

// ask waits for the connection first, so that its backlog takes no place in the member's queue.
func (b *Budget) ask(caller Caller, w store.Weight) *Share {
	s := &Share{budget: b, pool: &b.large, client: caller.Client(), weight: w}
	size := w.Own
	if s.client.Copies > 0 {
		size, s.weight = w.Total(), store.Weight{Own: w.Total() * s.client.Copies}
	}
	if size <= b.limits.Medium {
		s.pool = &b.medium
	}
	p, bytes := s.pool, min(s.weight.Own, s.pool.connBytes)
	s.ofConn = claim{bytes: bytes, granted: func() { s.ofMember.stake(&p.member) }}
	s.ofMember = claim{bytes: bytes, granted: func() { s.grant(); caller.Wake() }}

	b.lock.Lock()
	defer b.lock.Unlock()
	if size <= b.limits.Small {
		s.ofMember.granted()
		return s
	}
	if p.conns[s.client.Conn] == nil {
		p.conns[s.client.Conn] = &room{size: p.connBytes}
	}
	s.stopWaiting = s.after(b.limits.MaxWait, func() {
		if !s.granted {
			s.release()
			caller.Wake()
		}
	})
	s.ofConn.stake(p.conns[s.client.Conn])
	return s
}

// evict makes room for slow replies. It hangs up on as few clients as it can, by taking the largest first.
func (b *Budget) evict() {
	for b.slow.waiting.Len() > 0 && len(b.stalled) > 0 {
		s := slices.MaxFunc(b.stalled, func(a, b *Share) int { return cmp.Compare(a.slowBytes(), b.slowBytes()) })
		if s.slowBytes() == 0 {
			return
		}
		s.client.HangUp()
		s.release()
	}
}

// Conns returns how many connections hold a share or wait for one. One may count for each class of size.
func (b *Budget) Conns() int {
	b.lock.Lock()
	defer b.lock.Unlock()
	return len(b.medium.conns) + len(b.large.conns)
}
