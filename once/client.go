package once

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/synod/synod/internal/kv/oncewire"
)

const (
	// ticketReuse is for how long new writes share a ticket. The cluster honours
	// one for ten minutes, so each write has nine or more for its retries.
	ticketReuse = time.Minute
	// plainSpell is for how long a server that knows no tags is not asked again.
	plainSpell = 10 * time.Second
)

// A client is what the writes of one connection share. It must not refer to the
// connection, which could then never be collected.
type client struct {
	router router

	mu         sync.Mutex
	idle       []*caller // no more than there have been writes at one time
	ticket     oncewire.Ticket
	ticketEnds time.Time
	plainEnds  time.Time
}

// A caller makes one write at a time. Its next turn tells the cluster to forget
// the last, so the cluster's memory does not grow with the pace of writes.
type caller struct {
	id   [16]byte
	turn uint64
}

// nextTurn returns a caller that is the write's own until release.
func (c *client) nextTurn() (next *caller) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.idle) - 1; last >= 0 {
		next, c.idle = c.idle[last], c.idle[:last]
	} else {
		next = new(caller)
		_, _ = rand.Read(next.id[:]) // it never fails
	}
	next.turn++
	return next
}

func (c *client) release(done *caller) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, done)
}

func (c *client) freshTicket() (oncewire.Ticket, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ticket, time.Now().Before(c.ticketEnds)
}

func (c *client) keepTicket(t oncewire.Ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ticket, c.ticketEnds = t, time.Now().Add(ticketReuse)
}

func (c *client) dropTicket() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ticketEnds = time.Time{}
}

// isPlain reports whether the server has lately shown that it knows no tags.
func (c *client) isPlain() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Before(c.plainEnds)
}

func (c *client) notePlain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ticketEnds, c.plainEnds = time.Time{}, time.Now().Add(plainSpell)
}
