package storesim

import (
	"time"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
)

// A hub is a [calls.Hub] that never blocks. Like a real one, it follows the store only while there is a watcher.
type hub struct {
	client *client
	store  *store.Store
	router *store.Router
	// lag is how long after a batch the router may be shown it.
	lag time.Duration
	// routed is a revision through which every watcher has been marked, unless a catch-up is due.
	routed int64
	due    bool
}

func (h *hub) Local(fn func(*store.Store)) { fn(h.store) }

func (h *hub) Routing(fn func(*store.Router)) {
	idle := h.router.Watchers() == 0
	if fn(h.router); idle && h.router.Watchers() > 0 {
		h.follow()
	}
}

// follow is told of each change of its member's status.
func (h *hub) follow() {
	switch {
	case h.router.Watchers() == 0 || h.lag == 0:
		h.route()
	case !h.due:
		h.due = true
		h.client.After(sim.Span{Most: h.lag}.Draw(h.client.Rand), func() {
			h.due = false
			h.route()
		})
	}
}

func (h *hub) route() {
	if h.router.Watchers() > 0 {
		calls.CatchUp(h)
	}
	h.routed = h.store.Peek().Revision()
}

// A contendedHub at times keeps a task waiting, as a lock would, while the member goes on.
type contendedHub struct {
	*hub
	ctx *scope
}

func (h contendedHub) Local(fn func(*store.Store)) {
	h.wait()
	h.hub.Local(fn)
}

func (h contendedHub) Routing(fn func(*store.Router)) {
	h.wait()
	h.hub.Routing(fn)
}

func (h contendedHub) wait() {
	if h.lag > 0 && h.client.oneIn(4) {
		h.ctx.sleep(sim.Span{Most: h.lag}.Draw(h.client.Rand), func() bool { return false })
	}
}
