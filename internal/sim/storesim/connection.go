package storesim

import (
	"context"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// ampleBudget is one that no stream uses up.
const ampleBudget = 1 << 30

// A connection is the server's end of one session's stream: a task that gives the
// server's own code each request, wake-up and tick, in any order that a select could.
type connection struct {
	*boot
	session *session
	ctx     *scope

	requests      []watchRequest
	woken, ticked bool
	waiting       bool // for one of those

	budget int
	// asOf is the member's revision when the request that was last taken up was sent.
	asOf int64
	// lagged says that the client has already been slow to read the present responses.
	lagged bool
	batch  watchBatch
}

type watchRequest struct {
	handle func(*calls.WatchStream) error
	asOf   int64
}

func newConnection(s *session, b *boot) *connection {
	c := &connection{boot: b, session: s}
	c.ctx = b.spawn(c.serve)
	return c
}

func (c *connection) serve(ctx *scope) {
	c.budget = c.session.budget
	stream := calls.Watches{Hub: batchingHub{contendedHub{&c.server.hub, ctx}, &c.batch}, Budget: c.budget}.Open(c.wake, c.send)
	for c.awaitWork() == nil && c.work(stream) == nil {
		c.lagged = false
	}
	stream.Close()
}

func (c *connection) hasWork() bool { return len(c.requests) > 0 || c.woken || c.ticked }

func (c *connection) isAtRest() bool { return c.waiting && !c.hasWork() }

func (c *connection) awaitWork() error {
	c.waiting = true
	err := c.ctx.await(c.hasWork)
	c.waiting = false
	return err
}

func (c *connection) work(stream *calls.WatchStream) error {
	for {
		switch n := c.client.Rand.IntN(3); {
		case n == 0 && len(c.requests) > 0:
			req := c.requests[0]
			c.requests, c.asOf = c.requests[1:], req.asOf
			return req.handle(stream)
		case n == 1 && c.woken:
			c.woken = false
			return stream.Deliver()
		case n == 2 && c.ticked:
			c.ticked = false
			stream.Tick()
			return nil
		}
	}
}

func (c *connection) request(handle func(*calls.WatchStream) error) {
	c.requests = append(c.requests, watchRequest{handle, c.server.Peek().Revision()})
	c.rouse()
}

func (c *connection) wake() {
	c.woken = true
	c.rouse()
}

func (c *connection) tick() {
	c.ticked = true
	c.rouse()
}

func (c *connection) rouse() {
	if c.waiting {
		c.ctx.task.Wake()
	}
}

func (c *connection) hangUp() { c.ctx.end(context.Canceled) }

// send blocks for as long as the client does not read.
func (c *connection) send(resp *store.WatchResponse) error {
	if delay := c.session.delay; !c.lagged && delay.Most > 0 {
		c.lagged = true
		c.ctx.sleep(delay.Draw(c.client.Rand), func() bool { return c.ctx.Err() != nil })
	}
	if c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	if !c.batch.add(resp, c.budget) {
		c.client.Violate(cluster.Bounded, "%s holds %d bytes of events for a stream, whose budget is %d, and has read on", c.member.Name, c.batch.bytes, c.budget)
	}
	d := delivery{WatchResponse: *resp, member: c.member.Name}
	if resp.Created || resp.ID == store.NoWatcher || resp.Canceled && c.budget == ampleBudget {
		d.asOf = c.asOf
	}
	c.session.read(d)
	return c.ctx.Err()
}
