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
	stream := calls.Watches{Hub: batchingHub{contendedHub{&c.server.hub, ctx}, &c.batch}, Budget: c.budget}.Open(c.wake, calls.WatchClient{Admit: c.admit, Send: c.sendAll})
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

func (c *connection) admit(w store.Weight) error {
	c.batch.admitted = w.Total()
	return nil
}

// sendAll requires responses that are well over the budget to have been admitted.
func (c *connection) sendAll(responses []store.WatchResponse) error {
	var least int64
	for _, resp := range responses {
		for _, e := range resp.Events {
			least += leastWeight(e.KV) + int64(len(e.Prev.Value))
		}
	}
	if least > max(c.batch.admitted, int64(c.budget)) {
		c.client.Violate(ReplyBudget, "%s built events of %d bytes or more, with a budget of %d and room for %d", c.member.Name, least, c.budget, c.batch.admitted)
	}
	return oneByOne(c.send)(responses)
}

func oneByOne(send func(*store.WatchResponse) error) func([]store.WatchResponse) error {
	return func(responses []store.WatchResponse) (err error) {
		for i := 0; i < len(responses) && err == nil; i++ {
			err = send(&responses[i])
		}
		return err
	}
}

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
