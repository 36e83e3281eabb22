package storesim

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// contender returns one that has a lease.
func (s *stage) contender() *contender {
	s.t.Helper()
	c := new(contender)
	s.contenders = append(s.contenders, c)
	s.leaseTo(c, s.Leader())
	s.until("a lease", func() bool { return c.lease != 0 })
	return c
}

// lockHolder returns a contender that has the lock.
func (s *stage) lockHolder() *contender {
	s.t.Helper()
	c := s.contender()
	s.acquire(c, s.Leader())
	s.until("the lock", func() bool { return c.holds })
	return c
}

func (s *stage) queueLength() int64 {
	res, _ := serverOf(s.Leader()).Peek().Range(&store.Range{Span: queueKeys})
	return res.Count
}

func TestAPutThatWasHeldUpTakesNoPlaceFromTheNextCall(t *testing.T) {
	s := newStage(t, nil)
	first, c, lost := s.lockHolder(), s.contender(), s.others(s.Leader())[0]
	heal := s.isolate(lost)
	s.acquire(c, lost)
	s.Run(10 * time.Millisecond)
	abandoned := c.waiting[0]
	abandoned.ctx.end(context.Canceled)
	s.acquire(c, s.Leader())
	next := c.waiting[1]
	s.until("the next call to wait", func() bool { return next.watching })
	heal()
	s.until("the abandoned call to end", func() bool { return abandoned.ended != 0 })
	s.retire(first, s.Leader(), false)
	if s.until("an answer", func() bool { return next.ended != 0 }); next.err != nil {
		t.Errorf("the next call failed: %v", next.err)
	}
	s.finishClean()
}

// A resultLoser loses the result of its first proposal, and the call is given up meanwhile.
type resultLoser struct {
	calls.Member
	call *scope
	loss error
}

func (m resultLoser) Propose(ctx calls.Context, id string, req store.Request) ([]byte, error) {
	result, err := m.Member.Propose(ctx, id, req)
	if m.call.Err() == nil {
		m.call.end(context.Canceled)
		return nil, m.loss
	}
	return result, err
}

func TestAWaiterThatMissedTheResultOfItsPutLeavesNoKey(t *testing.T) {
	s := newStage(t, nil)
	s.lockHolder()
	lease := s.contender().lease
	for _, loss := range []error{replica.ErrResultLost, replica.OutcomeUnknown(errors.New("the session has ended"))} {
		s.block(s.Leader(), func(ctx *scope, m calls.Member) {
			_, _, err := calls.Call{Member: resultLoser{m, ctx, loss}, Context: ctx, Proposing: ctx.detached()}.Acquire(queueName, nil, lease)
			if !errors.Is(err, context.Canceled) || s.queueLength() != 1 {
				t.Errorf("after %q, the call ended with %v and the queue has %d keys", loss, err, s.queueLength())
			}
		})
	}
	s.finishClean()
}

// missPut begins a call that misses the result of its put and is given up, and returns once the key is there.
func (s *stage) missPut(lease int64, as func(calls.Member) calls.Member) (outcome *error) {
	s.t.Helper()
	outcome, b, before := new(error), s.bootOf(s.Leader()), s.queueLength()
	b.spawn(func(ctx *scope) {
		m := as(resultLoser{b, ctx, replica.ErrResultLost})
		_, _, *outcome = calls.Call{Member: m, Context: ctx, Proposing: ctx.detached()}.Acquire(queueName, nil, lease)
	})
	s.until("the key", func() bool { return s.queueLength() > before })
	return outcome
}

func TestAWaiterThatMissedItsPutLeavesNoKeyInAFullStore(t *testing.T) {
	full := store.Alarm{Kind: store.NoSpace}
	for name, relief := range map[string]func(lease int64) store.Request{
		"there is room again": func(int64) store.Request { return &store.SetAlarm{Alarm: full} },
		"the lease ends":      func(lease int64) store.Request { return &store.Revoke{ID: lease} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, nil)
			s.lockHolder()
			lease := s.contender().lease
			outcome := s.missPut(lease, func(m calls.Member) calls.Member { return m })
			s.do(&store.SetAlarm{Alarm: full, Raised: true})
			if s.Run(time.Second); *outcome != nil {
				t.Fatalf("the call ended with %q, and the queue has %d keys", *outcome, s.queueLength())
			}
			s.do(relief(lease))
			if s.until("the call to end", func() bool { return *outcome != nil }); s.queueLength() != 1 {
				t.Errorf("the call ended with %q, and the queue has %d keys", *outcome, s.queueLength())
			}
		})
	}
}

// A doubted member is in a quarantine that lets proposals through, at cluster version 1.
type doubted struct{ calls.Member }

func (m doubted) Status() calls.Status {
	status := m.Member.Status()
	status.Version, status.Quarantine = version.V1, replica.ErrQuarantined
	return status
}

func TestAWaiterInQuarantineStopsProposingOnceItsKeyHasGone(t *testing.T) {
	s := newStage(t, nil)
	lease := s.contender().lease
	outcome := s.missPut(lease, func(m calls.Member) calls.Member { return doubted{m} })
	if s.Run(time.Second); *outcome != nil {
		t.Fatalf("the call ended with %q, and left its key", *outcome)
	}
	s.do(&store.Delete{Span: queueKeys})
	s.until("the call to end", func() bool { return *outcome != nil })
}

func TestAContenderThatNeverQueuedGivesUpItsLeaseAtTheEnd(t *testing.T) {
	s := newStage(t, nil)
	s.contender()
	s.finishClean()
}
