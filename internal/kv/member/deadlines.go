package member

import (
	"context"
	"sync/atomic"
	"time"
)

// deadlines bounds calls without a timer for each. The calls that begin within a
// sixteenth of the timeout share one context.
type deadlines struct {
	timeout time.Duration
	base    context.Context
	expire  context.CancelFunc // ends every shared context at once
	current atomic.Pointer[sharedDeadline]
}

type sharedDeadline struct {
	ctx    context.Context
	cancel context.CancelFunc
	at     time.Time
}

func (d *deadlines) setTimeout(timeout time.Duration) {
	d.timeout = timeout
	d.base, d.expire = context.WithCancel(context.Background())
}

// Bound returns the context under which a call should wait for the cluster: its
// own if that ends soon enough, and otherwise a shared one. A call that is
// canceled while it waits under a shared context keeps its place until the cluster
// answers or the timeout passes.
func (d *deadlines) Bound(ctx context.Context) context.Context {
	limit := time.Now().Add(d.timeout)
	if own, ok := ctx.Deadline(); ok && own.Before(limit) || ctx.Err() != nil {
		return ctx
	}
	for {
		current := d.current.Load()
		if current != nil && !current.at.Before(limit) {
			return current.ctx
		}
		next := &sharedDeadline{at: limit.Add(d.timeout / 16)}
		next.ctx, next.cancel = context.WithDeadline(d.base, next.at)
		if !d.current.CompareAndSwap(current, next) {
			next.cancel()
		}
	}
}
