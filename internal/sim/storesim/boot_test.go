package storesim

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// block runs body as a task of a member, until it returns.
func (s *stage) block(m *cluster.Member, body func(ctx *scope, m calls.Member)) {
	s.t.Helper()
	b, done := s.bootOf(m), false
	b.spawn(func(ctx *scope) { body(ctx, b); done = true })
	s.until("a task to return", func() bool { return done })
}

func TestBlockingCodeRunsOnAMember(t *testing.T) {
	s := beginStage(t, cluster.Options{}, nil)
	put := &store.Put{Key: plainKeys[0], Value: []byte("v")}
	s.block(s.Members[0], func(ctx *scope, m calls.Member) {
		if err := m.AwaitReady(ctx); err != nil || !m.Status().HasLeader || len(m.Peers()) != 3 {
			t.Errorf("ready with %v, as %+v among %v", err, m.Status(), m.Peers())
		}
		for range 2 {
			if res, err := calls.ResultOf(m.Propose(ctx, "id", put)); err != nil || res.Revision != 2 {
				t.Errorf("the put gave %v, %v", res, err)
			}
		}
		if events, err := m.AwaitEvents(ctx, 1, store.Watch{Span: everything}); err != nil || len(events) != 1 {
			t.Errorf("the events are %v, %v", events, err)
		}
	})
	leader := s.Leader()
	heal := s.isolate(leader)
	s.block(leader, func(ctx *scope, m calls.Member) {
		began := m.Now()
		brief, cancel := m.WithTimeout(ctx, time.Second)
		defer cancel()
		if _, err := m.Propose(brief, "", put); !errors.Is(err, replica.ErrOutcomeUnknown) {
			t.Errorf("a proposal without a quorum gave %v", err)
		}
		if err := m.Read(brief, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a read after the timeout gave %v", err)
		}
		if err := m.Sleep(ctx, time.Second); err != nil || m.Now().Sub(began).Round(time.Millisecond) != 2*time.Second {
			t.Errorf("the sleep ended with %v, %v after the proposal", err, m.Now().Sub(began))
		}
	})
	heal()
	s.Run(time.Second)
	s.finishClean()
}
