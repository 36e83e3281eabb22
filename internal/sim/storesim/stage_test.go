package storesim

import (
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// A stage is the least cluster that bears a fault, under the workload's checkers,
// whose clients do only what a test tells them to.
type stage struct {
	*workload
	t *testing.T
}

// newStage waits for a leader. wrap, unless nil, may make each store misbehave.
func newStage(t *testing.T, wrap func(*server) machine.StateMachine) *stage {
	return newStageOf(t, cluster.Options{}, wrap)
}

func newStageOf(t *testing.T, o cluster.Options, wrap func(*server) machine.StateMachine) *stage {
	s := beginStage(t, o, wrap)
	s.awaitLeader()
	return s
}

func beginStage(t *testing.T, o cluster.Options, wrap func(*server) machine.StateMachine) *stage {
	s := &stage{workload: newWorkload(), t: t}
	o.Seed, o.NewMachine = 1, func() machine.StateMachine {
		m := s.NewMachine()
		if wrap != nil {
			return wrap(m.(*server))
		}
		return m
	}
	s.Begin(cluster.New(o))
	t.Cleanup(s.EndTasks)
	return s
}

func (s *stage) awaitLeader() {
	s.until("a leader", func() bool { return s.Leader() != nil })
	s.Run(time.Second)
}

func (s *stage) until(what string, holds func() bool) {
	s.t.Helper()
	if !s.RunUntil(10*time.Second, holds) {
		s.t.Fatalf("waited in vain for %s (violation: %v)", what, s.Violation)
	}
}

// do has the leader carry out a request.
func (s *stage) do(req store.Request) *answer {
	s.t.Helper()
	var got *answer
	s.write(s.Leader(), req, func(a *answer) { got = a })
	s.until("an answer", func() bool { return got != nil })
	return got
}

// put sets a key so many times, and returns the last revision.
func (s *stage) put(key string, times int) (revision int64) {
	s.t.Helper()
	for range times {
		revision = s.do(&store.Put{Key: []byte(key), Value: s.newValue()}).Revision
	}
	return revision
}

// lease gets a lease of two seconds, with two keys.
func (s *stage) lease() (h *holder) {
	s.t.Helper()
	s.grant(s.Leader(), &store.Grant{TTL: 2}, func(granted *holder) { h = granted })
	s.until("a lease", func() bool { return h != nil })
	for _, key := range plainKeys[:2] {
		s.do(&store.Put{Key: key, Lease: h.id})
	}
	return h
}

func (s *stage) hasEnded(h *holder) bool {
	_, ended := s.ended[h.id]
	return ended
}

func (s *stage) others(m *cluster.Member) []*cluster.Member {
	return slices.DeleteFunc(slices.Clone(s.Members), func(other *cluster.Member) bool { return other == m })
}

func (s *stage) isolate(m *cluster.Member) (heal func()) {
	for _, other := range s.others(m) {
		m.Cut(other.Node)
		other.Cut(m.Node)
	}
	return func() {
		for _, other := range s.others(m) {
			m.Mend(other.Node)
			other.Mend(m.Node)
		}
	}
}

// expect requires the run to have violated a property, or with "", none.
func (s *stage) expect(property string) {
	s.t.Helper()
	if v := s.Violation; v == nil && property != "" || v != nil && v.Property != property {
		s.t.Fatalf("the violation is %v, want %q", v, property)
	}
}

func (s *stage) finishClean() {
	s.t.Helper()
	s.Finish()
	s.Verify()
	s.expect("")
}

// told returns the revisions of a watch's events, and of its progress notices.
func told(w *watch) (events, progress []int64) {
	for _, d := range w.log {
		for _, e := range d.Events {
			events = append(events, e.KV.ModRevision)
		}
		if !d.Created && !d.Canceled && len(d.Events) == 0 {
			progress = append(progress, d.Revision)
		}
	}
	return events, progress
}

func (s *stage) expectEvents(w *watch, first, last int64) {
	s.t.Helper()
	var want []int64
	for revision := first; revision <= last; revision++ {
		want = append(want, revision)
	}
	if got, _ := told(w); !slices.Equal(got, want) {
		s.t.Fatalf("%v got the revisions %v, want %d to %d", w, got, first, last)
	}
}
