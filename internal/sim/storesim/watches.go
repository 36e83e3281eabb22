package storesim

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

const (
	maxSessions = 3
	maxWatches  = 3 // of one session
)

// A watchSet has the watching clients, and all that they have been sent.
type watchSet struct {
	generator
	sessions []*session
	watches  []*watch // all that there have been
}

// A session is a client with one watch stream. Like etcd's client it outlives its
// connections, and resumes each watch after the last revision that it was told of:
// that of the last event, or that of the last header.
type session struct {
	*watchSet
	member  *cluster.Member    // nil between connections
	stream  *store.WatchStream // likewise
	open    []*watch
	closing []*watch          // canceled on this connection, with no answer yet
	allowed []*cluster.Member // where it may connect; nil for anywhere

	// A session reads about budget bytes at a time, some delay after they are due.
	budget  int
	delay   sim.Span
	reading bool // a read is scheduled
	fragile bool // its connection may break after any response
}

// stirWatches does one thing that a watching client might.
func (w *watchSet) stirWatches(m *cluster.Member) {
	if len(w.sessions) < maxSessions {
		w.newSession(m).drawPace()
	}
	s := sim.Pick(w.Rand, w.sessions)
	switch n := w.Rand.IntN(20); {
	case s.stream == nil:
	case len(s.open) < maxWatches && n < 12:
		s.watch(w.drawWatch()).byHeader = w.oneIn(2)
	case n < 6:
		s.stream.RequestProgress()
		s.wake()
	case n < 16:
		s.stream.Sync()
		s.stream.Tick()
		s.wake()
	case n < 17:
		s.drawPace()
	case n < 18:
		s.connect(m)
	case len(s.open) > 0:
		s.cancel(sim.Pick(w.Rand, s.open))
	}
}

func (w *watchSet) newSession(m *cluster.Member) *session {
	s := &session{watchSet: w}
	s.hurry()
	w.sessions = append(w.sessions, s)
	s.connect(m)
	return s
}

func (s *session) hurry() {
	s.budget, s.delay, s.fragile = 1<<20, sim.Span{Most: time.Millisecond}, false
}

func (s *session) drawPace() {
	s.budget, s.fragile = sim.Pick(s.Rand, []int{1, 200, 1 << 20}), s.oneIn(3)
	s.delay.Most = sim.Pick(s.Rand, []time.Duration{time.Millisecond, 30 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second})
}

// connect moves the session to a member, or if that is down, to another soon.
func (s *session) connect(m *cluster.Member) {
	if s.stream != nil {
		s.stream.Close()
	}
	if s.member, s.stream, s.closing = nil, nil, nil; !m.Running() {
		s.After(100*time.Millisecond, s.reconnect)
		return
	}
	s.member, s.stream = m, serverOf(m).router.NewStream(s.wake)
	for _, watch := range s.open {
		s.Count(PathWatchResumed)
		if watch.resumeAt > max(watch.Start, serverOf(m).Peek().Revision()+1) {
			s.Count(PathWatchAhead)
		}
		s.create(watch)
	}
}

func (s *session) reconnect() {
	switch {
	case s.stream != nil:
	case s.allowed != nil:
		s.connect(sim.Pick(s.Rand, s.allowed))
	default:
		s.connect(s.anyMember())
	}
}

func (w *watchSet) dropSessions(ended *cluster.Member) {
	for _, s := range w.sessions {
		if s.member == ended {
			s.connect(ended)
		}
	}
}

func (s *session) watch(req store.Watch) *watch {
	req.ID = s.unique()
	watch := &watch{Watch: req, resumeAt: req.Start}
	s.open, s.watches = append(s.open, watch), append(s.watches, watch)
	s.create(watch)
	return watch
}

func (s *session) create(watch *watch) {
	server, req := serverOf(s.member), watch.Watch
	server.route()
	req.Start, watch.askedFrom, watch.served, watch.fragments = watch.resumeAt, watch.resumeAt, false, nil
	s.stream.Create(req)
	s.wake()
}

func (s *session) cancel(gone *watch) {
	s.open = slices.DeleteFunc(s.open, func(other *watch) bool { return other == gone })
	s.closing, gone.withdrawn = append(s.closing, gone), true
	s.stream.Cancel(gone.ID)
	s.wake()
}

func (s *session) wake() {
	if !s.reading {
		s.reading = true
		s.After(s.delay.Draw(s.Rand), s.read)
	}
}

func (s *session) read() {
	if s.reading = false; s.stream == nil {
		return
	}
	s.stream.Sync()
	for _, resp := range s.stream.Next(serverOf(s.member).Peek(), s.budget) {
		s.Note(uint64(resp.Revision<<16 + int64(len(resp.Events))))
		if s.dispatch(resp); s.fragile && s.oneIn(8) {
			s.connect(s.anyMember())
			return
		}
	}
	if s.stream.Behind() {
		s.wake()
	}
}

func (s *session) dispatch(resp store.WatchResponse) {
	addressed := func(w *watch) bool { return w.ID == resp.ID }
	if i := slices.IndexFunc(s.closing, addressed); i >= 0 && resp.Canceled && resp.CompactRevision == 0 {
		s.closing[i].record(s.member.Name, resp)
		s.closing = slices.Delete(s.closing, i, i+1)
		return
	}
	for _, watch := range slices.Concat(s.open, s.closing) {
		if addressed(watch) || resp.ID == store.NoWatcher && slices.Contains(s.open, watch) {
			s.receive(watch, resp)
		}
	}
	if i := slices.IndexFunc(s.open, addressed); i >= 0 && resp.Canceled {
		s.cancel(s.open[i])
	}
}

// receive holds fragments back until the last, as a client that asks for them must.
func (s *session) receive(watch *watch, resp store.WatchResponse) {
	if resp.Fragment {
		s.Count(PathWatchFragment)
		watch.fragments = append(watch.fragments, resp)
	}
	if watch.JoinsFragments && resp.Fragment {
		return
	}
	if watch.JoinsFragments && len(watch.fragments) > 0 {
		resp = join(append(watch.fragments, resp))
	}
	if watch.record(s.member.Name, resp); !resp.Fragment {
		watch.fragments = nil
		s.advance(watch, resp)
	}
}

// join makes one response of fragments, as etcd's Go client does.
func join(fragments []store.WatchResponse) store.WatchResponse {
	whole := store.WatchResponse{ID: fragments[0].ID, Revision: fragments[0].Revision}
	for _, part := range fragments {
		whole.Events = append(whole.Events, part.Events...)
	}
	return whole
}

// advance moves the place at which a watch would resume.
func (s *session) advance(watch *watch, resp store.WatchResponse) {
	switch {
	case resp.Canceled && watch.served:
		s.Count(PathWatchOvertaken)
	case resp.Canceled:
		s.Count(PathWatchCompacted)
	case resp.Created:
		if watch.resumeAt == 0 || watch.byHeader {
			watch.resumeAt = max(watch.resumeAt, resp.Revision+1)
		}
	case len(resp.Events) > 0 && watch.byHeader:
		if watch.resumeAt, watch.served = resp.Revision+1, true; resp.Revision < serverOf(s.member).routed {
			s.Count(PathWatchBacklog)
		}
	case len(resp.Events) > 0:
		watch.resumeAt, watch.served = resp.Events[len(resp.Events)-1].KV.ModRevision+1, true
	default:
		watch.resumeAt, watch.served = resp.Revision+1, true
		s.Count(PathWatchProgress)
	}
}

// gatherSessions brings every session to one of the members, to read quickly.
func (w *watchSet) gatherSessions(members []*cluster.Member) {
	for _, s := range w.sessions {
		s.hurry()
		if s.allowed = members; !slices.Contains(members, s.member) {
			s.connect(sim.Pick(w.Rand, members))
		}
	}
}

// drainSessions waits until the members are level and no session has anything to
// read. It wakes no session itself, so a wake-up that was lost shows as a gap.
func (w *watchSet) drainSessions(members []*cluster.Member) {
	var last int64
	quiet := func() bool {
		for _, m := range members {
			last = max(last, serverOf(m).Peek().Revision())
		}
		return !slices.ContainsFunc(members, func(m *cluster.Member) bool { return serverOf(m).routed < last }) &&
			!slices.ContainsFunc(w.sessions, func(s *session) bool { return s.reading || s.stream == nil })
	}
	if !w.Poll(settleLimit, settlePeriod, quiet) {
		w.Violate(WatchComplete, "%v after all was healed, the watch streams have not come to rest at revision %d", settleLimit, last)
	}
	for _, s := range w.sessions {
		for _, watch := range s.open {
			watch.drainedAt = last
		}
	}
}
