package host

import (
	"context"
	"runtime"
	"sync"

	"github.com/synod/synod/internal/base/process"
)

// A mailbox collects events for the loop. It is one slice under a mutex, not a
// channel, so that the loop is woken once for a batch and takes it in one step.
type mailbox struct {
	mu       sync.Mutex
	ready    sync.Cond // the loop waits here
	events   []process.Event
	callers  quota
	messages quota
	filled   []*quota // those that are not empty
	rung     bool     // the loop should run even with no event
	closed   bool
}

// A quota is the share of the mailbox that one sender, or kind, may fill. Senders
// are admitted while it is below its limit, so the last may overshoot, and no
// event is too large ever to enter.
type quota struct {
	limit, used load
	room        chan struct{} // closed when the quota empties; nil if nobody waits
}

func (q *quota) empty() {
	q.used = load{}
	if q.room != nil {
		close(q.room)
		q.room = nil
	}
}

func newMailbox(lim limits) *mailbox {
	m := &mailbox{callers: quota{limit: lim.callers}, messages: quota{limit: lim.messages}}
	m.ready.L = &m.mu
	return m
}

// admit adds events, of so many bytes in all, once q has room.
func (m *mailbox) admit(ctx context.Context, q *quota, bytes int, events ...process.Event) error {
	m.mu.Lock()
	for !m.closed && !q.used.below(q.limit) {
		if q.room == nil {
			q.room = make(chan struct{})
		}
		room := q.room
		m.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		}
		m.mu.Lock()
	}
	if m.closed {
		m.mu.Unlock()
		return ErrStopped
	}
	if q.used.events == 0 {
		m.filled = append(m.filled, q)
	}
	q.used.events += len(events)
	q.used.bytes += bytes
	m.events = append(m.events, events...)
	m.mu.Unlock()
	m.ready.Signal()
	return nil
}

// post adds a job's result, or the news that a peer is gone. The process bounds
// its jobs, and so their results; the news is bounded by the pauses between dials.
func (m *mailbox) post(event process.Event) {
	m.mu.Lock()
	if !m.closed {
		m.events = append(m.events, event)
	}
	m.mu.Unlock()
	m.ready.Signal()
}

// ring makes take return even if there is no event.
func (m *mailbox) ring() {
	m.mu.Lock()
	m.rung = true
	m.mu.Unlock()
	m.ready.Signal()
}

// take waits for something to do, and swaps the waiting events for the batch
// that the loop has finished with. It reports false once the mailbox is closed.
func (m *mailbox) take(spent []process.Event) ([]process.Event, bool) {
	clear(spent)
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.events) == 0 && !m.rung && !m.closed {
		m.ready.Wait()
	}
	if m.callers.used.events > 0 {
		// Go runs a woken goroutine next, so the first of a crowd of callers would
		// get a turn, and a sync, to itself. With no crowd this returns at once.
		m.mu.Unlock()
		runtime.Gosched()
		m.mu.Lock()
	}
	batch := m.events
	m.events, m.rung = spent[:0], false
	m.emptyQuotas()
	return batch, !m.closed
}

func (m *mailbox) emptyQuotas() {
	for _, q := range m.filled {
		q.empty()
	}
	clear(m.filled)
	m.filled = m.filled[:0]
}

// close discards the waiting events and turns away all senders.
func (m *mailbox) close() {
	m.mu.Lock()
	m.closed, m.events = true, nil
	m.emptyQuotas()
	m.mu.Unlock()
	m.ready.Signal()
}
