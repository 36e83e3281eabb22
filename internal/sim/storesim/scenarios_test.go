package storesim

import (
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

func TestSlowWatchersAreCanceledRatherThanSkipped(t *testing.T) {
	s := newStage(t, nil)
	congested := s.newSession(s.Leader())
	congested.budget, congested.delay = 1, sim.Span{Least: 2 * time.Millisecond, Most: 2 * time.Millisecond}
	for range 200 {
		congested.watch(store.Watch{Span: everything})
	}
	idle := congested.watch(store.Watch{Span: store.Span{Key: []byte("c")}})
	s.until("the watches", func() bool { return idle.created })

	compacted := s.put("a", 100)
	s.do(&store.Compact{Revision: compacted})
	s.Run(3 * time.Second)
	s.put("a", 1)
	last := s.put("c", 1)
	s.finishClean()

	for _, w := range s.watches[:200] {
		events, _ := told(w)
		// The last response answers the client's own cancellation.
		if end := w.log[len(w.log)-2]; len(events) == 0 || !end.Canceled || end.CompactRevision != compacted {
			t.Fatalf("a watch ended with %+v after %d events, want some and then the compaction to %d", end, len(events), compacted)
		}
		s.expectEvents(w, 2, int64(len(events))+1)
	}
	s.expectEvents(idle, last, last)
}

func TestWatchAcrossASnapshotInstallRepeatsNothing(t *testing.T) {
	s := newStage(t, nil)
	follower := s.others(s.Leader())[0]
	w := s.newSession(follower).watch(store.Watch{Span: everything, PrevKV: true})
	seen := s.put("a", 5)
	s.until("the first events", func() bool { return w.resumeAt > seen })

	heal := s.isolate(follower)
	for range 100 {
		s.do(&store.Put{Key: []byte("a"), Value: make([]byte, 4<<10)})
	}
	heal()
	s.until("a snapshot to be installed under the watch", func() bool { return s.Reached[PathWatchRestore] > 0 })
	last := s.put("a", 5)
	s.finishClean()
	s.expectEvents(w, 2, last)
}

func TestRequestedProgressWaitsForTheBacklog(t *testing.T) {
	s := newStage(t, nil)
	last := s.put("a", 50)
	slow := s.newSession(s.Leader())
	slow.budget = 1
	w := slow.watch(store.Watch{Span: everything, Start: 2})
	slow.requestProgress()
	s.finishClean()

	s.expectEvents(w, 2, last)
	if _, progress := told(w); !slices.Equal(progress, []int64{last}) || len(w.log[len(w.log)-1].Events) > 0 {
		t.Errorf("the notices are %v, want one of revision %d after all the events", progress, last)
	}
}

func TestWatchResumedOnALaggingMemberHearsNothingOld(t *testing.T) {
	s := newStage(t, nil)
	lagging := s.others(s.Leader())[0]
	heal := s.isolate(lagging)
	client := s.newSession(s.Leader())
	w := client.watch(store.Watch{Span: everything, ProgressNotify: true})
	seen := s.put("a", 10)
	s.until("the first events", func() bool { return w.resumeAt > seen })

	client.connect(lagging)
	client.requestProgress()
	s.Run(time.Millisecond)
	client.conn.tick()
	s.Run(time.Second)
	if _, progress := told(w); s.Reached[PathWatchAhead] != 1 || progress != nil {
		t.Fatalf("the member was found lagging %d times and gave the notices %v, want once and none", s.Reached[PathWatchAhead], progress)
	}
	heal()
	last := s.put("a", 3)
	s.finishClean()
	s.expectEvents(w, 2, last)
}

func TestDeposedLeaderEndsNoLiveLease(t *testing.T) {
	for name, stall := range map[string]func(*stage, *cluster.Member) (resume func()){
		"frozen":  func(_ *stage, m *cluster.Member) func() { return m.Pause() },
		"cut off": (*stage).isolate,
		"disk hangs and cut off": func(s *stage, m *cluster.Member) func() {
			resume, heal := m.StallDisk(), s.isolate(m)
			return func() { resume(); heal() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, nil)
			h, old := s.lease(), s.Leader()
			renewFor := func(d time.Duration) {
				for range d / (h.ttl / 4) {
					s.renew(s.others(old)[0], h)
					s.Run(h.ttl / 4)
				}
			}
			resume := stall(s, old)
			renewFor(3 * h.ttl)
			resume()
			renewFor(h.ttl)
			if keys := serverOf(old).Peek().LeaseKeys(h.id); s.hasEnded(h) || old.Leads() || len(keys) != 2 {
				t.Fatalf("the lease has ended: %t; the old leader leads: %t, and has the keys %q", s.hasEnded(h), old.Leads(), keys)
			}
			s.finishClean()
		})
	}
}

func TestAbandonedLeaseEndsDespiteElections(t *testing.T) {
	s := newStage(t, nil)
	h, elections := s.lease(), 0
	for began := s.Now(); !s.hasEnded(h); elections++ {
		if s.Now() > began+5*h.ttl {
			t.Fatalf("the lease has outlived %d elections and five TTLs (violation: %v)", elections, s.Violation)
		}
		// No client writes, so only the leaders' own ticks carry the time forward.
		s.Run(h.ttl / 4)
		old := s.Leader()
		old.Kill()
		s.until("a new leader", func() bool { return s.Leader() != nil })
		old.Start()
	}
	if elections < 4 {
		t.Errorf("the lease ended after %d elections, too few to prove anything", elections)
	}
	s.finishClean()
}

func TestWatchThatResumesByHeaderMissesNothing(t *testing.T) {
	s := newStage(t, nil)
	last := s.put("a", 60)
	client := s.newSession(s.Leader())
	client.budget, client.fragile = 200, true
	w := client.watch(store.Watch{Span: everything, Start: 2})
	w.byHeader = true
	s.until("the end of the backlog", func() bool { return w.resumeAt > last })
	s.finishClean()

	s.expectEvents(w, 2, last)
	if s.Reached[PathWatchResumed] == 0 {
		t.Error("the connection never broke")
	}
}

func TestTimePassesWhileAConnectionKeepsBreakingWithinARevision(t *testing.T) {
	s := newStage(t, nil)
	fill := new(store.Txn)
	for i := range 2 * maxCrowdPuts {
		fill.Then = append(fill.Then, &store.Put{Key: crowdKey(i)})
	}
	s.do(fill)
	client := s.newSession(s.Leader())
	client.fragile = true
	w := client.watch(store.Watch{Span: everything, Start: 2, FragmentBytes: 1, JoinsFragments: true})
	s.Run(100 * time.Millisecond)
	if breaks := s.Reached[PathWatchResumed]; breaks < 2 || w.resumeAt != 2 {
		t.Errorf("after %d breaks the watch resumes at revision %d", breaks, w.resumeAt)
	}
	s.finishClean()
}

func TestAProxysClientWithABacklogMissesNothing(t *testing.T) {
	for ahead, want := range map[bool]string{false: "", true: WatchEvents} {
		s := newStage(t, nil)
		last := s.put("a", 20)
		p := &proxy{session: s.newSession(s.Leader()), span: everything}
		s.proxy, p.budget = p, 1
		live, behind := p.add(store.Watch{}), p.add(store.Watch{Start: 2})
		b := p.broadcasts[1]
		b.upstream.onResponse = func(d delivery) {
			if ahead && len(d.Events) > 0 {
				d.Revision = last
			}
			p.relay(b, d)
		}
		s.until("a merge", func() bool { return len(p.broadcasts) == 1 })
		s.put("a", 1)
		s.settle()
		if ahead { // judge it by its events alone
			behind.log[1].Revision = 2
		}
		s.check()
		s.expect(want)
		s.expectEvents(live, last+1, last+1)
	}
}
