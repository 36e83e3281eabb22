package storesim

import (
	"context"
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// maxObservers bounds the streams that are open at once.
const maxObservers = 2

// An observer is one call of Observe or of Leader, and all that it was told.
type observer struct {
	blockedCall
	by     string // its member
	began  int64  // the clients' revision then
	sights []sight
	live   bool
	// idleAt is a revision at which it had yet to be told of a leader, and waited for one.
	idleAt int64
	// drained is the member's state once it had nothing more to send. It has no key.
	drained sight
}

// A sight is a leader that an observer was told of, when its member had been compacted so far.
type sight struct {
	calls.Leader
	compacted int64
}

func (s *lockSet) stirObservers(m *cluster.Member) {
	live := s.liveObservers()
	switch {
	case len(live) < maxObservers && takesCalls(m) && m.Status.Quarantine == nil:
		s.observe(m, sim.Span{Most: sim.Pick(s.Rand, []time.Duration{0, 100 * time.Millisecond, time.Second})})
	case len(live) > 0 && s.oneIn(4):
		sim.Pick(s.Rand, live).ctx.end(context.Canceled)
	default:
		began := s.revision
		s.readFresh(m, calls.LeaderOf(queueName), func(a *answer) {
			if a != nil && len(a.KVs) > 0 {
				s.observers = append(s.observers, &observer{by: m.Name, began: began, sights: []sight{{Leader: calls.Leader{KV: a.KVs[0], Revision: a.Revision}}}})
			}
		})
	}
}

func (s *lockSet) liveObservers() []*observer {
	return slices.DeleteFunc(slices.Clone(s.observers), func(o *observer) bool { return !o.live })
}

// observe opens a stream, whose client takes some time to read each message.
func (s *lockSet) observe(m *cluster.Member, pace sim.Span) *observer {
	o := &observer{by: m.Name, began: s.revision, live: true}
	s.observers = append(s.observers, o)
	s.serveBlocked(m, &o.blockedCall, func(on calls.Call) {
		err := on.Observe(queueName, func(l calls.Leader) error {
			if len(o.sights) == 0 {
				o.idleAt = o.firstWait
			}
			o.sights = append(o.sights, sight{l, o.server.Peek().Compacted()})
			if s.Note(uint64(l.Revision)); s.finishing {
				return nil
			}
			return o.Sleep(o.ctx, pace.Draw(s.Rand))
		})
		if len(o.sights) > 0 && o.ctx.Err() == nil {
			s.Violate(LeadersSeen, "%s ended an observer's stream with: %v", m.Name, err)
		}
	}, func() { o.live = false })
	return o
}

// drainObservers waits until those on the members have nothing to send. It wakes none itself.
func (s *lockSet) drainObservers(members []*cluster.Member) {
	live := slices.DeleteFunc(s.liveObservers(), func(o *observer) bool { return !slices.Contains(members, o.member) })
	s.Run(0)
	if !s.Poll(settleLimit, settlePeriod, func() bool {
		return !slices.ContainsFunc(live, func(o *observer) bool { return o.live && !o.watching })
	}) {
		s.Violate(LeadersSeen, "%v after all was healed, an observer's stream has not come to rest", settleLimit)
	}
	for _, o := range live {
		if len(o.sights) == 0 {
			o.idleAt = o.firstWait
		}
		if o.live {
			o.drained.Revision, o.drained.compacted = o.server.hub.routed, o.server.Peek().Compacted()
		}
	}
}
