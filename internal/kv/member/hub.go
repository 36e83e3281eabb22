package member

import (
	"context"
	"sync"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/store"
)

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
