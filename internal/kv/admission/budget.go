package admission

import (
	"container/list"
	"errors"
	"time"

	"github.com/synod/synod/internal/kv/calls"
)

// ErrNoRoom ends a reply's wait for the budget, once that has lasted [BudgetLimits.MaxWait].
var ErrNoRoom = errors.New("there was no room for the reply")

// BudgetLimits are the sizes and times of a [Budget].
type BudgetLimits struct {
	// A reply of up to Small bytes never waits.
	Small int64
	// One of up to Medium, such as any one key, never waits behind a larger one. Those that
	// are being built or sent have MediumPool, and each connection a quarter of that.
	Medium, MediumPool int64
	// LargePool bounds the other replies. One that is larger still has the pool to itself.
	LargePool int64
	// Overdue is how long a reply counts against the member. After that it counts against its connection alone.
	Overdue time.Duration
	// MaxWait bounds the wait for room, during which a call keeps old history in
	// memory. A reply that is still unsent after as long again stops counting.
	MaxWait time.Duration
}

// DefaultBudgetLimits returns the limits for real use.
func DefaultBudgetLimits(overdue time.Duration) BudgetLimits {
	return BudgetLimits{Small: 64 << 10, Medium: 2 << 20, MediumPool: 32 << 20, LargePool: 64 << 20, Overdue: overdue, MaxWait: 2 * time.Minute}
}

// A Timer calls fn after d, and not from within itself, unless stop is called first. A stop may come too late.
type Timer func(d time.Duration, fn func()) (stop func())

// A Budget makes large replies take turns, so that memory does not grow with the number of calls.
//
// A reply counts against the member, and against its connection. If its client has not
// taken it in time, it counts against the connection alone. So a connection that
// is not read goes on holding up its own calls, and no others.
type Budget struct {
	limits BudgetLimits
	timer  Timer

	lock          calls.Locker
	medium, large pool
}

// A pool is the room for the replies of one class of size.
type pool struct {
	member    room
	connBytes int64
	conns     map[string]*room // by name; those that hold a share or wait for one
}

// A room gives out bytes in the order in which they were asked for.
type room struct {
	size, taken int64
	waiting     list.List // of *claim
}

// A claim is what one share has, or wants, of one room.
type claim struct {
	bytes   int64
	granted func()
	room    *room         // nil unless it waits or holds
	place   *list.Element // nil unless it waits
}

func (c *claim) stake(r *room) {
	c.room, c.place = r, r.waiting.PushBack(c)
	r.serve()
}

func (c *claim) withdraw() {
	r := c.room
	switch {
	case r == nil:
		return
	case c.place != nil:
		r.waiting.Remove(c.place)
	default:
		r.taken -= c.bytes
	}
	c.room, c.place = nil, nil
	r.serve()
}

func (r *room) serve() {
	for first := r.waiting.Front(); first != nil; first = r.waiting.Front() {
		c := first.Value.(*claim)
		if r.taken+c.bytes > r.size {
			return
		}
		r.waiting.Remove(first)
		r.taken, c.place = r.taken+c.bytes, nil
		c.granted()
	}
}

// NewBudget returns a budget of which nothing is taken.
func NewBudget(l BudgetLimits, lock calls.Locker, timer Timer) *Budget {
	return &Budget{
		limits: l, lock: lock, timer: timer,
		medium: pool{member: room{size: l.MediumPool}, connBytes: l.MediumPool / 4, conns: map[string]*room{}},
		large:  pool{member: room{size: l.LargePool}, connBytes: l.LargePool, conns: map[string]*room{}},
	}
}

// A Client is whom a reply is for.
type Client struct {
	// Conn names its connection.
	Conn string
	// Copies is how many copies of a reply its front end holds on the way, if more than one.
	Copies int64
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
func (b *Budget) IsFree(bytes int64) bool { return bytes <= b.limits.Small }

// Reserve waits until there is room for a reply. It fails with ErrNoRoom, or as the caller's Await does.
func (b *Budget) Reserve(caller Caller, bytes int64) (*Share, error) {
	if b.IsFree(bytes) {
		return nil, nil
	}
	s := b.ask(caller, bytes)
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
func (b *Budget) ask(caller Caller, bytes int64) *Share {
	p, client := &b.large, caller.Client()
	if bytes <= b.limits.Medium {
		p = &b.medium
	}
	bytes = min(bytes*max(client.Copies, 1), p.connBytes)
	s := &Share{budget: b, pool: p, conn: client.Conn}
	s.ofConn = claim{bytes: bytes, granted: func() { s.ofMember.stake(&p.member) }}
	s.ofMember = claim{bytes: bytes, granted: func() { s.grant(); caller.Wake() }}

	b.lock.Lock()
	defer b.lock.Unlock()
	if p.conns[s.conn] == nil {
		p.conns[s.conn] = &room{size: p.connBytes}
	}
	s.after(b.limits.MaxWait, func() {
		if !s.granted {
			s.release()
			caller.Wake()
		}
	})
	s.ofConn.stake(p.conns[s.conn])
	return s
}

// Conns returns how many connections hold a share or wait for one. One may count for each class of size.
func (b *Budget) Conns() int {
	b.lock.Lock()
	defer b.lock.Unlock()
	return len(b.medium.conns) + len(b.large.conns)
}

// A Share is one reply's part of the budget. A nil one stands for a small reply.
type Share struct {
	budget *Budget
	pool   *pool
	conn   string

	ofConn, ofMember  claim
	granted, released bool
	stops             []func()
}

// after calls fn under the lock, unless the share has been released by then.
func (s *Share) after(d time.Duration, fn func()) {
	b := s.budget
	s.stops = append(s.stops, b.timer(d, func() {
		b.lock.Lock()
		defer b.lock.Unlock()
		if !s.released {
			fn()
		}
	}))
}

func (s *Share) grant() {
	s.granted = true
	s.after(s.budget.limits.Overdue, s.ofMember.withdraw)
	// A front end may never learn that a broken connection has dropped a reply.
	s.after(s.budget.limits.MaxWait, s.release)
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
	for _, stop := range s.stops {
		stop()
	}
	conn := s.ofConn.room
	s.ofMember.withdraw()
	s.ofConn.withdraw()
	if conn.taken == 0 { // so nothing waits either
		delete(s.pool.conns, s.conn)
	}
}
