package member

import (
	"context"
	"sync"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// WatchBudget is the Budget of a member's [calls.Watches]. That much takes no share of a session's budget for events.
const WatchBudget = 32 << 10

// Watch opens a stream with no watchers, and returns what gives a value when it should
// Deliver. AwaitSynced should have returned. The caller must call Close.
func (m *Member) Watch(client calls.WatchClient) (_ *calls.WatchStream, woken <-chan struct{}) {
	s := make(signal, 1)
	return m.watches().Open(s.raise, client), s
}

// AwaitEvents is that of a [calls.Member].
func (m *Member) AwaitEvents(ctx context.Context, after int64, watches ...store.Watch) ([]store.Event, error) {
	woken := make(signal, 1)
	wait := func() error {
		select {
		case <-woken:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return m.watches().AwaitEvents(woken.raise, wait, after, watches...)
}

func (m *Member) watches() calls.Watches { return calls.Watches{Hub: m.hub, Budget: WatchBudget} }

// A signal holds one value, however often it is raised.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// A hub is a [calls.Hub]. While there is a watcher, and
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

func (h *hub) Local(fn func(*store.Store)) { h.node.ReadLocal(func() { fn(h.store) }) }

func (h *hub) Routing(fn func(*store.Router)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	fn(h.router)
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

func (h *hub) follow(ctx context.Context) {
	for next := uint64(0); ctx.Err() == nil; {
		applied, err := h.node.WaitApplied(ctx, next)
		if err != nil {
			return
		}
		calls.CatchUp(h)
		next = applied + 1
	}
}

// Watched reports whether the member is following its store for any watcher.
func (m *Member) Watched() (following bool) {
	m.hub.Routing(func(*store.Router) { following = m.hub.stopFollowing != nil })
	return following
}
