package storesim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

const (
	maxContenders = 4
	contenderTTL  = 3 * time.Second
)

// There is one queue, which is used both as a lock and as an election.
var (
	queueName = []byte("lock")
	queueKeys = between("lock/", "lock0")
)

// A lockSet has the clients that compete for the queue or observe it, and all their calls.
type lockSet struct {
	*client
	contenders []*contender
	lockCalls  []*lockCall
	callOf     map[*cluster.Command]*lockCall
	// offices has the create revision that each proclamation and resignation was made for.
	offices   map[*transaction]int64
	observers []*observer
	open      []*blockedCall // that members are still serving
}

// A contender is a client with one lease at a time.
type contender struct {
	lease    int64 // zero while it has none
	granting bool
	patient  bool        // it gives up no call
	waiting  []*lockCall // two if it has asked a second member without leaving the first
	place    calls.Place // the last that it was granted
	holds    bool        // as far as it knows
}

// A lockCall is one call of Lock or Campaign, as its member ended it.
type lockCall struct {
	blockedCall
	lease int64
	// began and gaveUp are instants. The second is when its member learnt of it, or zero.
	began, gaveUp int64
	place         calls.Place
	token         int64
	err           error
	// ended is the member's revision as the call returned, and zero if it never did.
	ended   int64
	expired bool // the lease had no time left then
}

// A blockedCall is a member as one call sees it. It notes what the checkers need to know of the call's waits.
type blockedCall struct {
	*boot
	ctx      *scope
	watching bool
	// firstWait is the member's revision when the call first waited for events.
	firstWait int64
	// known is the clients' revision when the call began, or last woke from such a wait.
	known int64
	// hindered says that the member or the store would not take one of its writes, for good reason.
	hindered bool
	// wantsRoom says that a full store refused its latest write.
	wantsRoom bool
	// inDoubt says that it may have missed the result of one, as a snapshot can make it do.
	inDoubt  bool
	restores int // of the server, as it began
}

func (b *blockedCall) AwaitEvents(ctx calls.Context, after int64, watches ...store.Watch) ([]store.Event, error) {
	if b.watching = true; b.firstWait == 0 {
		b.firstWait = b.server.Peek().Revision()
	}
	events, err := b.boot.AwaitEvents(ctx, after, watches...)
	b.watching, b.known = false, b.client.revision
	return events, err
}

func (b *blockedCall) Propose(ctx calls.Context, id string, req store.Request) ([]byte, error) {
	result, err := b.boot.Propose(ctx, id, req)
	if err != nil && !isRefusal(err) || b.server.restores != b.restores {
		b.inDoubt = true
	}
	if errors.Is(err, replica.ErrNotApplied) && !errors.Is(err, replica.ErrBusy) && ctx.Err() == nil ||
		err == nil && errors.Is(decode(result).refusal, store.ErrCorrupt) {
		b.hindered = true
	}
	b.wantsRoom = err == nil && errors.Is(decode(result).refusal, store.ErrNoSpace)
	return result, err
}

// Full is asked before each write. Unless that is then kept out of the log, Propose has the last word.
func (b *blockedCall) Full() bool {
	b.wantsRoom = b.wantsRoom || b.boot.Full()
	return b.boot.Full()
}

func newLockSet(c *client) lockSet {
	return lockSet{client: c, callOf: map[*cluster.Command]*lockCall{}, offices: map[*transaction]int64{}}
}

// contend reports whether the queue takes the next operation. In half of the runs it takes none.
func (s *lockSet) contend(m *cluster.Member) bool {
	if s.contenders == nil {
		s.contenders = []*contender{}
		for range s.Rand.IntN(2) * (2 + s.Rand.IntN(maxContenders-1)) {
			s.contenders = append(s.contenders, &contender{patient: s.oneIn(4)})
		}
	}
	if len(s.contenders) == 0 || !s.oneIn(6) {
		return false
	}
	switch c, n := sim.Pick(s.Rand, s.contenders), s.Rand.IntN(20); {
	case n < 2:
		s.stirObservers(m)
	case c.lease == 0:
		s.leaseTo(c, m)
	case len(c.waiting) > 0:
		s.stirWaiter(c, m)
	case n == 2:
		s.retire(c, m, s.oneIn(4))
	case c.holds && n < 17, c.place.Key != nil && n < 6: // some act on an office that they have lost
		s.useOffice(c, m)
	default:
		s.acquire(c, m)
	}
	return true
}

func (s *lockSet) leaseTo(c *contender, m *cluster.Member) {
	if c.granting {
		return
	}
	c.granting = true
	s.ask(m, &store.Grant{TTL: int64(contenderTTL / time.Second)}, func(a *answer) {
		if c.granting = false; a != nil && a.refusal == nil && !s.finishing {
			c.lease = a.Lease
			s.renewFor(c, c.lease)
		}
	})
}

// renewFor keeps a lease alive for as long as it is the contender's.
func (s *lockSet) renewFor(c *contender, lease int64) {
	s.After(contenderTTL/renewalsPerTTL, func() {
		if c.lease != lease {
			return
		}
		s.renewFor(c, lease)
		s.ask(s.anyMember(), &store.Renew{IDs: []int64{lease}}, func(a *answer) {
			if a != nil && len(a.Results) == 1 && a.Results[0].TTL == 0 && c.lease == lease {
				c.lease, c.holds = 0, false
			}
		})
	})
}

// retire ends a contender's lease, or lets it lapse. Its calls go on waiting.
func (s *lockSet) retire(c *contender, m *cluster.Member, lapses bool) {
	if c.lease != 0 && !lapses {
		s.ask(m, &store.Revoke{ID: c.lease}, func(*answer) {})
	}
	c.lease, c.holds = 0, false
}

func (s *lockSet) stirWaiter(c *contender, m *cluster.Member) {
	switch n := s.Rand.IntN(16); {
	case c.patient:
	case n < 2:
		s.giveUp(c)
	case n < 4: // as when its connection breaks
		s.giveUp(c)
		s.acquire(c, m)
	case n < 8 && len(c.waiting) == 1:
		s.acquire(c, m)
	case n == 8:
		s.retire(c, m, s.oneIn(4))
	}
}

// giveUp ends a contender's calls. A member may be slow to learn of it.
func (s *lockSet) giveUp(c *contender) {
	for _, call := range c.waiting {
		delay := sim.Span{Most: sim.Pick(s.Rand, []time.Duration{0, 10 * time.Millisecond, time.Second})}
		s.After(delay.Draw(s.Rand), func() { call.gaveUp = s.unique(); call.ctx.end(context.Canceled) })
	}
	c.waiting = nil
}

func (s *lockSet) useOffice(c *contender, m *cluster.Member) {
	switch n := s.Rand.IntN(4); {
	case n == 0:
		s.offices[s.transact(m, c.place.Proclamation(s.newValue()), nil)] = c.place.Created
	case n == 1 && c.holds: // an unlock
		s.transact(m, &store.Delete{Span: store.Span{Key: c.place.Key}}, nil)
		c.holds = false
	default:
		s.offices[s.transact(m, c.place.Resignation(), nil)] = c.place.Created
		c.holds = false
	}
}

// serveBlocked serves a call that may wait for as long as its client does, and then calls ended.
func (s *lockSet) serveBlocked(m *cluster.Member, call *blockedCall, body func(calls.Call), ended func()) {
	end := func() {
		s.open = slices.DeleteFunc(s.open, func(other *blockedCall) bool { return other == call })
		ended()
	}
	call.boot, call.known, s.open = s.bootOf(m), s.revision, append(s.open, call)
	call.restores = call.server.restores
	call.ctx = call.serve(func(ctx *scope) {
		body(calls.Call{Member: call, Context: ctx, Proposing: ctx.detached()})
		end()
	}, end)
	if s.oneIn(3) {
		call.ctx.lag.Most = 200 * time.Millisecond
	}
}

// endInQuarantine is told of each change of a member's status.
func (s *lockSet) endInQuarantine(m *cluster.Member) {
	if m.Status.Quarantine == nil {
		return
	}
	for _, call := range s.open {
		if call.member == m {
			call.ctx.end(context.Canceled)
		}
	}
}

func (s *lockSet) acquire(c *contender, m *cluster.Member) {
	if !takesCalls(m) || m.Status.Quarantine != nil {
		return
	}
	call := &lockCall{lease: c.lease, began: s.unique()}
	c.waiting, s.lockCalls = append(c.waiting, call), append(s.lockCalls, call)
	s.serveBlocked(m, &call.blockedCall, func(on calls.Call) {
		call.place, call.token, call.err = on.Acquire(queueName, s.newValue(), call.lease)
		view := call.server.Peek()
		_, left, _ := view.TimeToLive(call.lease)
		call.ended, call.expired = view.Revision(), left == 0
		s.Note(uint64(call.token))
	}, func() { s.answerContender(c, call) })
	call.ctx.proposed = func(command *cluster.Command) { s.callOf[command] = call }
}

func (s *lockSet) answerContender(c *contender, call *lockCall) {
	i := slices.Index(c.waiting, call)
	if i < 0 {
		return
	}
	if c.waiting = slices.Delete(c.waiting, i, i+1); call.token != 0 {
		c.place, c.holds = call.place, true
		s.giveUp(c)
	}
}

// settleLocks has each contender keep its lease for only as long as it waits, so that every waiter's turn comes.
// Nobody need make room in a full store, so one that waits for that gives up its lease too, and must then be answered.
func (s *lockSet) settleLocks(members []*cluster.Member) {
	if len(s.contenders)+len(s.observers) == 0 {
		return
	}
	unserved := func(call *lockCall) bool { return slices.Contains(members, call.member) }
	var waiting *lockCall
	served := func() bool {
		waiting = nil
		for _, c := range s.contenders {
			i := slices.IndexFunc(c.waiting, unserved)
			if i >= 0 {
				waiting = c.waiting[i]
			}
			if i < 0 || waiting.wantsRoom {
				s.retire(c, sim.Pick(s.Rand, members), false)
			}
		}
		return waiting == nil
	}
	if !s.Poll(settleLimit, settlePeriod, served) {
		s.Violate(LockServed, "%v after all was healed and released, %s has not answered the waiter with lease %d", settleLimit, waiting.member.Name, waiting.lease)
	}
	s.drainObservers(members)
}
