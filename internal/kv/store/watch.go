package store

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/tidwall/btree"

	"github.com/synod/synod/internal/kv/auth"
)

// The limits of one watch stream.
const (
	MaxWatchers      = 1 << 20
	MaxWatchKeyBytes = 64 << 20 // in the spans of all its watchers
)

// NoWatcher is the ID of a response that is about no one watcher.
const NoWatcher = -1

// The reasons to refuse a watcher, besides ErrCompacted for a negative start, and an [auth.Error].
var (
	ErrEmptySpan       = errors.New("the range to watch is empty")
	ErrWatcherExists   = errors.New("the stream has a watcher with that id")
	ErrTooManyWatchers = errors.New("the stream has too many watchers")
)

// A Watch asks for the changes to some keys.
type Watch struct {
	Span
	ID    int64 // the stream chooses one if this is 0
	Start int64 // the first revision wanted; 0 for the next one
	// These leave out a kind of event.
	NoPut, NoDelete bool
	PrevKV          bool
	// ProgressNotify asks for a response at each Tick that ends a quiet spell.
	ProgressNotify bool
	// FragmentBytes, unless zero, is the most that one response holds, though it
	// always holds one event. What is larger is cut into fragments.
	FragmentBytes int
	// JoinsFragments says that the client shows a response only when it is whole,
	// and then with the revision of the first fragment.
	JoinsFragments bool
	// Caller must be permitted to read the span, and must have what it Needs besides. The
	// watcher ends, and is shown no more, once that is no longer so.
	Caller auth.Caller
	Needs  []auth.Permission
}

func (w *Watch) permit(state *auth.State) error {
	return cmp.Or(state.Permit(w.Caller, w.For(auth.Read)), state.Permit(w.Caller, w.Needs...))
}

// An Event is a change to a key. A deletion has a KV with Version 0.
type Event struct {
	KV KeyValue
	// Prev is the key one revision earlier, if it was asked for and existed.
	// Otherwise its Version is 0.
	Prev KeyValue
}

// A WatchResponse that is not Created or Canceled and has no events reports progress.
type WatchResponse struct {
	ID int64
	// Revision is never ahead of the watcher, in a response of any kind: all its
	// events up to there have been sent. Clients and proxies resume at the next.
	Revision          int64
	Events            []Event
	Created, Canceled bool
	Refusal           error // why it is Canceled, if it is also Created or has lost its right
	CompactRevision   int64 // set if compaction canceled it
	Fragment          bool  // the next response has the rest of this one
}

// An interval is the revisions from one to another, both included.
type interval struct{ from, to int64 }

type watcher struct {
	Watch
	stream *WatchStream
	// compacted is the store's at creation. As in etcd, a new watcher is shown
	// nothing from before it, not even as a Prev.
	compacted int64

	// These are shared with the router.
	position int      // in the router's list
	marks    interval // covers its changes since the last Sync; zero if none

	// unread.from is the cursor: everything before it has been sent, and it
	// only rises. Nothing concerns the watcher between unread.to and the
	// stream's revision.
	unread interval
	queued bool // in the stream's ready list
	ended  bool // canceled: by the client, by compaction or for want of a right
	routed bool // known to the router
	dense  bool // its last read used up a budget within a short stretch of history
	spoke  bool // has had events since the last Tick
}

func (w *watcher) mark(from, to int64) {
	if to < w.Start {
		return
	}
	if w.marks.from == 0 {
		s := w.stream
		if s.marked = append(s.marked, w); len(s.marked) == 1 {
			s.wake()
		}
		w.marks.from = from
	}
	w.marks.to = to
}

// sentThrough returns the revision up to which w has been sent every event, given
// the router's.
func (w *watcher) sentThrough(now int64) int64 {
	switch {
	case w.queued || w.ended:
		return before(w.unread.from, now)
	case w.marks.from != 0:
		return before(max(w.unread.from, w.marks.from), now)
	}
	return now
}

// before returns how far a watcher has come that has yet to read from start on, or
// from now if that is no revision. The first revision has no events.
func before(start, now int64) int64 {
	if start <= 0 {
		return now
	}
	return min(max(start-1, 1), now)
}

// A WatchStream is the watchers of one client stream. Its owner calls Sync and
// then Next, and sends what it gets in order. It does so after each request and
// each wake-up, and for as long as the stream is Behind.
//
// Next, Behind and Tick touch nothing that is shared. The other methods must not
// run at the same time as any of the router's or of its other streams'.
type WatchStream struct {
	router *Router
	wake   func()
	marked []*watcher // shared with the router

	rev   int64  // the router's, at the last Sync
	epoch uint64 // of the rights that all its watchers were last found to have
	// unconfirmed says that a watcher's caller depends on a login, whose end raises no epoch.
	unconfirmed bool
	watchers    btree.Map[int64, *watcher]
	most        int // MaxWatchers, but for tests
	keyBytes    int
	nextID      int64
	notices     []WatchResponse // go before any further event
	ready       []*watcher      // have unread revisions; served in turn
	lost        []*watcher      // ended by Next, and still known to the router
	asked       int             // progress requests not yet answered
}

// NewStream returns a stream with no watchers. The router calls wake, which must
// not block or call back, when the stream should Sync.
func (r *Router) NewStream(wake func()) *WatchStream {
	return &WatchStream{router: r, wake: wake, most: MaxWatchers}
}

func (s *WatchStream) notify(resp WatchResponse) { s.notices = append(s.notices, resp) }

// Create adds a watcher, which keeps req's slices. "Now" is the router's revision.
func (s *WatchStream) Create(req Watch) {
	r := s.router
	if err := s.check(&req); err != nil {
		s.notify(WatchResponse{ID: NoWatcher, Revision: before(req.Start, r.rev), Created: true, Canceled: true, Refusal: err})
		return
	}
	if req.ID == 0 {
		for s.has(s.nextID) {
			s.nextID++
		}
		req.ID = s.nextID
		s.nextID++
	}
	w := &watcher{Watch: req, stream: s, compacted: r.compacted, unread: interval{from: req.Start}}
	s.watchers.Set(w.ID, w)
	s.epoch, s.unconfirmed = min(s.epoch, r.auth.Epoch()), s.unconfirmed || !w.Caller.IsConfirmed()
	s.keyBytes += len(w.Key) + len(w.End)
	s.notify(WatchResponse{ID: w.ID, Revision: before(w.Start, r.rev), Created: true})
	if w.Start != 0 && w.Start < r.compacted {
		s.notify(w.overtaken(r.compacted))
		return
	}
	r.add(w)
	w.routed = true
	if w.Start != 0 {
		w.mark(w.Start, r.rev)
	}
}

func (s *WatchStream) has(id int64) bool {
	_, ok := s.watchers.Get(id)
	return ok
}

func (s *WatchStream) check(req *Watch) error {
	// The router's logins are out of date, so Next judges the caller's, before it shows anything.
	confirmed := Watch{Span: req.Span, Caller: req.Caller.Confirmed(), Needs: req.Needs}
	switch denial := confirmed.permit(s.router.auth); {
	case req.Start < 0:
		return ErrCompacted
	case denial != nil:
		return denial
	case !req.single() && !req.unbounded() && bytes.Compare(req.Key, req.End) >= 0:
		return ErrEmptySpan
	case req.ID != 0 && s.has(req.ID):
		return ErrWatcherExists
	case s.watchers.Len() >= s.most || s.keyBytes+len(req.Key)+len(req.End) > MaxWatchKeyBytes:
		return ErrTooManyWatchers
	}
	return nil
}

// overtaken ends a watcher whose next revision is gone. As in etcd, its id stays
// taken until the client cancels it.
func (w *watcher) overtaken(compacted int64) WatchResponse {
	w.ended = true
	return WatchResponse{ID: w.ID, Canceled: true, CompactRevision: compacted}
}

// Cancel removes a watcher. An unknown id gets no response.
func (s *WatchStream) Cancel(id int64) {
	if w, ok := s.watchers.Get(id); ok {
		s.notify(WatchResponse{ID: id, Revision: w.sentThrough(s.router.rev), Canceled: true})
		s.unroute(w)
		s.forget(w)
	}
}

// forget frees a watcher's id and room.
func (s *WatchStream) forget(w *watcher) {
	s.watchers.Delete(w.ID)
	s.keyBytes -= len(w.Key) + len(w.End)
}

func (s *WatchStream) unroute(w *watcher) {
	if w.routed {
		s.router.remove(w)
	}
	w.routed, w.ended = false, true
}

// Close removes every watcher. The stream must not be used again.
func (s *WatchStream) Close() {
	for _, w := range slices.Concat(s.watchers.Values(), s.lost) {
		s.unroute(w)
	}
}

// RequestProgress asks for a progress response for the whole stream. It is given
// once every watcher has caught up.
func (s *WatchStream) RequestProgress() { s.asked++ }

// Sync takes over the router's marks.
func (s *WatchStream) Sync() {
	s.rev = s.router.rev
	for _, w := range s.marked {
		if !w.queued {
			w.unread.from, w.queued = max(w.unread.from, w.marks.from), true
			s.ready = append(s.ready, w)
		}
		w.unread.to, w.marks = w.marks.to, interval{}
	}
	for _, w := range s.lost {
		s.unroute(w)
	}
	clear(s.marked)
	s.marked, s.lost = s.marked[:0], nil
}

// Tick reports progress to each watcher that asked for it, has caught up, and has
// had no event since the last Tick. It must follow a Sync.
func (s *WatchStream) Tick() {
	for id, w := range s.watchers.Scan {
		if w.ProgressNotify && !w.spoke && !w.queued && !w.ended && w.Start <= s.rev {
			s.notify(WatchResponse{ID: id, Revision: s.rev})
		}
		w.spoke = false
	}
}
