package storesim

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// connections is how many each front end has. The first is never read.
const connections = 4

// A frontEndSet has the clients that come through a gate and a budget, whose limits are so low that
// they are met. Only some runs have them.
type frontEndSet struct {
	generator
	gateLimits   [admission.Classes]admission.Load
	budgetLimits admission.BudgetLimits
	ofBoot       map[*server]*frontEnd // nil in a run without
}

// A frontEnd is the admission of one boot, and its checkers' own account of what is in progress.
type frontEnd struct {
	*frontEndSet
	boot    *boot
	gate    *admission.Gate
	budget  *admission.Budget
	serving [admission.Classes]admission.Load
	unsent  []*unsentReply
}

// unlocked is the lock of a world in which one thing happens at a time.
type unlocked struct{}

func (unlocked) Lock()   {}
func (unlocked) Unlock() {}

func (s *frontEndSet) draw() {
	if s.oneIn(4) {
		s.open()
	}
}

func (s *frontEndSet) open() {
	if s.ofBoot != nil {
		return
	}
	const ms = time.Millisecond
	s.ofBoot = map[*server]*frontEnd{}
	s.gateLimits[admission.Call] = admission.Load{Count: 2 << s.Rand.IntN(4), Bytes: 64 << s.Rand.IntN(7)}
	s.gateLimits[admission.Stream].Count = 1 + s.Rand.IntN(3)
	s.gateLimits[admission.KeepAlive] = s.gateLimits[admission.Stream]
	s.gateLimits[admission.Waiter] = admission.Load{Count: 1 + s.Rand.IntN(2), Bytes: 32 << s.Rand.IntN(2)}
	s.budgetLimits = admission.BudgetLimits{
		Small: 50 << s.Rand.IntN(2), Medium: 200 << s.Rand.IntN(2), MediumPool: 800 << s.Rand.IntN(3), LargePool: 800 << s.Rand.IntN(3),
		Overdue: 100 * ms << s.Rand.IntN(3), MaxWait: 800 * ms << s.Rand.IntN(3),
		SlowPool: 400 << s.Rand.IntN(5),
	}
	s.budgetLimits.Stalled = s.budgetLimits.Overdue << s.Rand.IntN(2)
}

func (s *frontEndSet) frontEndOf(m *cluster.Member) *frontEnd {
	b := s.bootOf(m)
	if s.ofBoot[b.server] == nil {
		timer := func(d time.Duration, fn func()) (stop func()) { s.After(d, fn); return func() {} }
		s.ofBoot[b.server] = &frontEnd{
			frontEndSet: s, boot: b, gate: admission.NewGate(s.gateLimits, unlocked{}), budget: admission.NewBudget(s.budgetLimits, unlocked{}, timer),
		}
	}
	return s.ofBoot[b.server]
}

// request starts one call or stream on a member that is running.
func (s *frontEndSet) request(m *cluster.Member) {
	f, needsLeader := s.frontEndOf(m), s.oneIn(3)
	r := admission.Request{NeedsLeader: func() bool { return needsLeader }}
	var handle func(*scope)
	switch n := s.Rand.IntN(10); n {
	case 0:
		r.Diagnostic, handle = true, func(*scope) {}
	case 1:
		r.Class, handle = admission.Stream, f.idle
	case 2:
		r.Class, handle = admission.KeepAlive, f.idle
	case 3:
		r.Class, r.Bytes, handle = admission.Waiter, s.Rand.IntN(48), f.idle
	default:
		put := s.drawPut(sim.Pick(s.Rand, plainKeys))
		r.Bytes, handle = len(put.Key)+len(put.Value), func(ctx *scope) { f.put(ctx, put) }
	}
	f.boot.spawn(func(ctx *scope) {
		if ctx.hasEnded() == nil {
			f.serve(r, func() { handle(ctx) })
		}
	})
}

func (f *frontEnd) idle(ctx *scope) {
	ctx.sleep(sim.Span{Most: 2 * time.Second}.Draw(f.Rand), func() bool { return false })
}

func (f *frontEnd) put(ctx *scope, put *store.Put) {
	call, cancel := f.boot.WithTimeout(ctx, sim.Span{Least: callTimeout / 4, Most: callTimeout}.Draw(f.Rand))
	defer cancel()
	if _, err := f.boot.Propose(call, "", put); err == nil {
		f.reply(call.(*scope))
	}
}

// serve passes a request through the gate, and holds the outcome to what was in progress.
func (f *frontEnd) serve(r admission.Request, handle func()) {
	m, serving, limit := f.boot.member, &f.serving[r.Class], f.gateLimits[r.Class]
	before, quarantine := *serving, m.Status.Quarantine
	full := before.Count+1 > limit.Count || before.Bytes+r.Bytes > limit.Bytes
	leaderless, unsound := m.Status.Leader.Name == "" && r.NeedsLeader(), quarantine != nil && !r.Diagnostic
	began := false
	err := f.gate.Serve(r, f.boot.Status(), func() error {
		if began = true; full || leaderless || unsound {
			f.Violate(Admission, "%s serves a request of class %d and %d bytes beside %+v, with the limit %+v, the leader %q and the quarantine %v",
				m.Name, r.Class, r.Bytes, before, limit, m.Status.Leader.Name, quarantine)
		}
		serving.Count, serving.Bytes = serving.Count+1, serving.Bytes+r.Bytes
		handle()
		serving.Count, serving.Bytes = serving.Count-1, serving.Bytes-r.Bytes
		return nil
	})
	switch {
	case began != (err == nil):
		f.Violate(Admission, "%s answered %v to a request, and whether that ran is %t", m.Name, err, began)
	case began, leaderless && errors.Is(err, admission.ErrNoLeader), unsound && errors.Is(err, quarantine):
	case full && errors.Is(err, admission.ErrTooMany):
		f.Count(PathCallRefused)
	default:
		f.Violate(Admission, "%s refused a request of class %d and %d bytes with %q, though that class has %+v in progress and the limit %+v", m.Name, r.Class, r.Bytes, err, before, limit)
	}
}

// reply waits for room, and then leaves the reply for its client to read. Its size is
// drawn, since the keys are too few to make a large one.
func (f *frontEnd) reply(ctx *scope) {
	conn, l := f.Rand.IntN(connections), &f.budgetLimits
	r := &unsentReply{ctx: ctx, weight: store.Weight{Own: 50 << f.Rand.IntN(6), Shared: 100 * f.Rand.Int64N(3)}}
	var share *admission.Share
	gone := func() { f.unsent = slices.DeleteFunc(f.unsent, func(other *unsentReply) bool { return other == r }) }
	sent := func() { gone(); share.Release() }
	r.client = admission.Client{Conn: strconv.Itoa(conn), Copies: f.Rand.Int64N(3), HangUp: func() { f.checkHangUp(r); gone() }}
	f.unsent = append(f.unsent, r)
	f.followWait(r)
	share, err := f.budget.Reserve(r, r.weight)
	progress := func() { r.movedAt, r.queued = f.Now(), true; share.Progress() }
	switch {
	case err != nil || share == nil:
		sent()
	case conn == 0: // the front end never hears of it again
		progress()
	default:
		took := sim.Span{Most: sim.Pick(f.Rand, []time.Duration{2 * l.Overdue, 2 * l.Overdue, 4 * l.Stalled})}.Draw(f.Rand)
		for at := time.Duration(0); at < took; at += l.Stalled * 3 / 4 {
			f.After(at, progress)
		}
		f.After(took, sent)
		f.After(took+l.Overdue, share.Release) // as when its call ends
	}
}

// awaitIdle requires all to be given back, once the clients have gone.
func (s *frontEndSet) awaitIdle(members []*cluster.Member) {
	for _, m := range members {
		f := s.ofBoot[serverOf(m)]
		if f == nil {
			continue
		}
		idle := func() bool {
			for class := range admission.Classes {
				if f.gate.InProgress(class) != (admission.Load{}) {
					return false
				}
			}
			return f.budget.Conns() == 0
		}
		if !s.Poll(settleLimit, settlePeriod, idle) {
			s.Violate(Admission, "%v after its last request, %s counts %+v calls in progress and replies on %d connections", settleLimit, m.Name, f.gate.InProgress(admission.Call), f.budget.Conns())
		}
	}
}
