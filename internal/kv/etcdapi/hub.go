package etcdapi

import (
	"context"
	"sync"

	"github.com/synod/synod/internal/kv/store"
)

// A hub shares one router among the watch streams. While there is a watcher, and
// only then, a goroutine shows the router each batch that the node applies.
type hub struct {
	server *Server

	mu            sync.Mutex
	router        *store.Router
	stopFollowing context.CancelFunc // nil unless that goroutine runs
}

func newHub(s *Server) *hub { return &hub{server: s, router: store.NewRouter()} }

// do runs fn with the router to itself.
func (h *hub) do(fn func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	fn()
	switch wanted := h.router.Watchers() > 0; {
	case wanted && h.stopFollowing == nil:
		ctx, cancel := context.WithCancel(h.server.running)
		h.stopFollowing = cancel
		h.server.background.Go(func() { h.follow(ctx) })
	case !wanted && h.stopFollowing != nil:
		h.stopFollowing()
		h.stopFollowing = nil
	}
}

// catchUp shows the router all that the node has applied.
func (h *hub) catchUp() {
	var history store.History
	h.server.node.ReadLocal(func() { history = h.server.store.Peek().History() })
	h.mu.Lock()
	defer h.mu.Unlock()
	h.router.Advance(history)
}

func (h *hub) follow(ctx context.Context) {
	for next := uint64(0); ctx.Err() == nil; {
		applied, err := h.server.node.WaitApplied(ctx, next)
		if err != nil {
			return
		}
		h.catchUp()
		next = applied + 1
	}
}
