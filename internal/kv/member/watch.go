package member

import (
	"context"
	"sync"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/store"
)

// WatchBudget is about how many bytes of events a stream takes from the store at
// a time, and so what it holds while its client does not read.
const WatchBudget = 256 << 10

// A WatchStream is one client's watchers, for one goroutine to use.
type WatchStream struct {
	hub      *hub
	watchers *store.WatchStream
	woken    chan struct{}
}

// Watch opens a stream with no watchers. AwaitSynced should have returned. The caller must call Close.
func (m *Member) Watch() *WatchStream {
	s := &WatchStream{hub: m.hub, woken: make(chan struct{}, 1)}
	m.hub.do(func() { s.watchers = m.hub.router.NewStream(s.wake) })
	return s
}

// Close ends all of the stream's watchers.
func (s *WatchStream) Close() { s.hub.do(s.watchers.Close) }

// Woken gives a value when Next may have something new.
func (s *WatchStream) Woken() <-chan struct{} { return s.woken }

func (s *WatchStream) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// CatchUp makes what follows as of a moment no earlier than any write that this member has acknowledged.
func (s *WatchStream) CatchUp() { s.hub.catchUp() }

// Create adds a watcher. Next gives the answer.
func (s *WatchStream) Create(w store.Watch) { s.hub.do(func() { s.watchers.Create(w) }) }

// Cancel ends a watcher. Next gives the answer.
func (s *WatchStream) Cancel(id int64) { s.hub.do(func() { s.watchers.Cancel(id) }) }

// RequestProgress asks how far the whole stream has come. Next gives the answer.
func (s *WatchStream) RequestProgress() { s.hub.do(s.watchers.RequestProgress) }

// Tick ends an interval, after which the quiet watchers that asked for progress notices get one.
func (s *WatchStream) Tick() {
	s.hub.do(s.watchers.Sync)
	s.watchers.Tick()
	s.wake()
}

// Next returns one budget's worth of responses, and wakes the stream again if there
// are more. So a long catch-up does not keep the client's requests waiting.
func (s *WatchStream) Next() []store.WatchResponse {
	s.hub.do(s.watchers.Sync)
	var view *store.View
	s.hub.node.ReadLocal(func() { view = s.hub.store.View() })
	responses := s.watchers.Next(view, WatchBudget)
	if s.watchers.Behind() {
		s.wake()
	}
	return responses
}

// AwaitEvents returns the first events after a revision that one of the watches
// selects. It returns none if that revision has been compacted away.
func (m *Member) AwaitEvents(ctx context.Context, after int64, watches ...store.Watch) ([]store.Event, error) {
	s := m.Watch()
	defer s.Close()
	s.CatchUp()
	for _, w := range watches {
		w.Start = after + 1
		s.Create(w)
	}
	for {
		for _, r := range s.Next() {
			if r.Canceled || len(r.Events) > 0 {
				return r.Events, nil
			}
		}
		select {
		case <-s.woken:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// A hub shares one router among the watch streams. While there is a watcher, and
// only then, a goroutine shows the router each batch that the node applies.
type hub struct {
	node    *synod.Node
	store   *store.Store
	running context.Context
	spawn   func(func()) // starts a goroutine that Shutdown waits for

	mu            sync.Mutex
	router        *store.Router
	stopFollowing context.CancelFunc // nil unless that goroutine runs
}

// do runs fn with the router to itself.
func (h *hub) do(fn func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	fn()
	switch wanted := h.router.Watchers() > 0; {
	case wanted && h.stopFollowing == nil:
		ctx, cancel := context.WithCancel(h.running)
		h.stopFollowing = cancel
		h.spawn(func() { h.follow(ctx) })
	case !wanted && h.stopFollowing != nil:
		h.stopFollowing()
		h.stopFollowing = nil
	}
}

// catchUp shows the router all that the node has applied.
func (h *hub) catchUp() {
	var history store.History
	h.node.ReadLocal(func() { history = h.store.Peek().History() })
	h.mu.Lock()
	defer h.mu.Unlock()
	h.router.Advance(history)
}

func (h *hub) follow(ctx context.Context) {
	for next := uint64(0); ctx.Err() == nil; {
		applied, err := h.node.WaitApplied(ctx, next)
		if err != nil {
			return
		}
		h.catchUp()
		next = applied + 1
	}
}

// Watched reports whether the member is following its store for any watcher.
func (m *Member) Watched() (following bool) {
	m.hub.do(func() { following = m.hub.stopFollowing != nil })
	return following
}
