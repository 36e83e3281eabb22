package storesim

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

const (
	maxSessions = 3
	maxWatches  = 3 // of one session
	maxRequests = 8 // that a session lets wait for the server
)

// A watchSet has the watching clients, and all that they have been sent.
type watchSet struct {
	generator
	sessions []*session
	watches  []*watch      // all that there have been
	proxy    *proxy        // nil unless one of the sessions is a proxy's
	hubLag   time.Duration // of each member that a session has used
}

// A session is a client with one watch stream. Like etcd's client it outlives its
// connections, and resumes each watch after the last revision that it was told of:
// that of the last event, or that of the last header.
type session struct {
	*watchSet
	conn    *connection // nil between connections
	open    []*watch
	closing []*watch          // canceled on this connection, with no answer yet
	allowed []*cluster.Member // where it may connect; nil for anywhere

	budget  int      // of the server's stream, from the next connection on
	delay   sim.Span // before it reads what one budget has given
	fragile bool     // its connection may break after any response
}

// stirWatches does one thing that a watching client might.
func (w *watchSet) stirWatches(m *cluster.Member) {
	if len(w.sessions) < maxSessions {
		w.addSession(m)
	}
	s := sim.Pick(w.Rand, w.sessions)
	switch n := w.Rand.IntN(20); {
	case n == 0:
		s.drawPace()
	case n == 1:
		s.connect(m)
	case s.conn == nil || len(s.conn.requests) >= maxRequests:
	case n < 8:
		s.conn.tick()
	case w.proxy != nil && w.proxy.session == s:
		w.proxy.stir()
	case len(s.open) < maxWatches && n < 18:
		s.watch(w.drawWatch()).byHeader = w.oneIn(2)
	case n < 14:
		s.requestProgress()
	case len(s.open) > 0:
		s.cancel(sim.Pick(w.Rand, s.open))
	}
}

func (w *watchSet) addSession(m *cluster.Member) {
	if len(w.sessions) == 0 && w.oneIn(2) {
		w.hubLag = 20 * time.Millisecond
	}
	s := w.newSession(m)
	if s.drawPace(); len(w.sessions) == maxSessions && w.oneIn(2) {
		w.proxy = &proxy{session: s, span: w.drawSpan(allSpans)}
	}
}

func (w *watchSet) newSession(m *cluster.Member) *session {
	s := &session{watchSet: w}
	s.hurry()
	w.sessions = append(w.sessions, s)
	s.connect(m)
	return s
}

func (s *session) hurry() { s.budget, s.delay, s.fragile = ampleBudget, sim.Span{}, false }

func (s *session) drawPace() {
	s.budget, s.fragile = sim.Pick(s.Rand, []int{1, 200, ampleBudget}), s.oneIn(3)
	s.delay.Most = sim.Pick(s.Rand, []time.Duration{0, 30 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second})
}

// connect moves the session to a member, or if that is down, to another soon.
func (s *session) connect(m *cluster.Member) {
	if s.disconnect(); !m.Running() {
		s.After(100*time.Millisecond, s.reconnect)
		return
	}
	s.conn, serverOf(m).hub.lag = newConnection(s, s.bootOf(m)), s.hubLag
	for _, watch := range s.open {
		s.Count(PathWatchResumed)
		if watch.resumeAt > max(watch.Start, serverOf(m).Peek().Revision()+1) {
			s.Count(PathWatchAhead)
		}
		s.create(watch)
	}
}

func (s *session) disconnect() {
	if s.conn != nil {
		s.conn.hangUp()
	}
	s.conn, s.closing = nil, nil
}

func (s *session) isOn(m *cluster.Member) bool { return s.conn != nil && s.conn.member == m }

func (s *session) reconnect() {
	switch {
	case s.conn != nil:
	case s.allowed != nil:
		s.connect(sim.Pick(s.Rand, s.allowed))
	default:
		s.connect(s.anyMember())
	}
}

func (w *watchSet) dropSessions(ended *cluster.Member) {
	for _, s := range w.sessions {
		if s.isOn(ended) {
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
	req := watch.Watch
	req.Start, watch.askedFrom = watch.resumeAt, watch.resumeAt
	watch.created, watch.served, watch.fragments = false, false, nil
	s.conn.request(func(stream *calls.WatchStream) error { return stream.Create(req) })
}

func (s *session) cancel(gone *watch) {
	s.open, s.closing, gone.withdrawn = without(s.open, gone), append(s.closing, gone), true
	s.conn.request(func(stream *calls.WatchStream) error { return stream.Cancel(gone.ID) })
}

func (s *session) requestProgress() { s.conn.request((*calls.WatchStream).RequestProgress) }

func (s *session) read(d delivery) {
	s.Note(uint64(d.Revision<<16 + int64(len(d.Events))))
	if s.dispatch(d); s.fragile && s.oneIn(8) {
		// Time must pass, or a revision of many fragments would be sent again for ever at one instant.
		s.disconnect()
		s.After(sim.Span{Least: time.Millisecond, Most: 20 * time.Millisecond}.Draw(s.Rand), s.reconnect)
	}
}

func (s *session) dispatch(d delivery) {
	addressed := func(w *watch) bool { return w.ID == d.ID }
	if i := slices.IndexFunc(s.closing, addressed); i >= 0 && d.Canceled && d.CompactRevision == 0 {
		s.closing[i].record(d)
		s.closing = slices.Delete(s.closing, i, i+1)
		return
	}
	for _, watch := range slices.Concat(s.open, s.closing) {
		if addressed(watch) || d.ID == store.NoWatcher && watch.created && !watch.withdrawn {
			s.receive(watch, d)
		}
	}
	if i := slices.IndexFunc(s.open, addressed); i >= 0 && d.Canceled {
		s.cancel(s.open[i])
	}
}

// receive holds fragments back until the last, as a client that asks for them must.
func (s *session) receive(watch *watch, d delivery) {
	if d.Fragment {
		s.Count(PathWatchFragment)
		watch.fragments = append(watch.fragments, d.WatchResponse)
	}
	if watch.JoinsFragments && d.Fragment {
		return
	}
	if watch.JoinsFragments && len(watch.fragments) > 0 {
		d.WatchResponse = join(append(watch.fragments, d.WatchResponse))
	}
	if watch.record(d); d.Fragment {
		return
	}
	watch.fragments = nil
	if s.advance(watch, d.WatchResponse); watch.onResponse != nil {
		watch.onResponse(d)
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
		if watch.created = true; watch.resumeAt == 0 || watch.byHeader {
			watch.resumeAt = max(watch.resumeAt, resp.Revision+1)
		}
	case len(resp.Events) > 0 && watch.byHeader:
		if watch.resumeAt, watch.served = resp.Revision+1, true; resp.Revision < s.conn.server.hub.routed {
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
		if s.allowed = members; !slices.ContainsFunc(members, s.isOn) {
			s.connect(sim.Pick(w.Rand, members))
		}
	}
}

// drainSessions waits until the members are level and no session has anything to
// read. It wakes no stream before that, so a wake-up that was lost shows as a gap.
func (w *watchSet) drainSessions(members []*cluster.Member) {
	last := w.awaitRest(members)
	for _, s := range w.sessions {
		for _, watch := range s.open {
			watch.drainedAt = last
		}
	}
	if w.proxy != nil {
		for _, watch := range w.proxy.receivers() {
			watch.drainedAt = last
		}
	}
	for range 2 { // the first interval may not have been quiet
		for _, s := range w.sessions {
			if s.conn != nil {
				s.conn.tick()
			}
		}
		w.Run(0)
		w.awaitRest(members)
	}
}

func (w *watchSet) awaitRest(members []*cluster.Member) (last int64) {
	lags := func(m *cluster.Member) bool { return serverOf(m).hub.routed < last || serverOf(m).hub.due }
	works := func(s *session) bool { return s.conn == nil || !s.conn.isAtRest() }
	quiet := func() bool {
		for _, m := range members {
			last = max(last, serverOf(m).Peek().Revision())
		}
		return !slices.ContainsFunc(members, lags) && !slices.ContainsFunc(w.sessions, works)
	}
	if !w.Poll(settleLimit, settlePeriod, quiet) {
		w.Violate(WatchComplete, "%v after all was healed, the watch streams have not come to rest at revision %d", settleLimit, last)
	}
	return last
}
