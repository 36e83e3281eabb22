package dataflow

import (
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
)

// idleQueues is how many queues a node may have before it forgets the idle ones.
const idleQueues = 1024

// A queue holds the values of one key.
type queue struct {
	key    string
	values fifo[entry]
	line   fifo[waiter] // for room; empty unless values is full
	claims fifo[*claim] // oldest first
	guests int          // those of claims that are other nodes'

	takers, peekers int  // reservations
	peeked          bool // a gear has read the head, which may be there to stay
	changed         bool
}

type entry struct {
	Value
	creditor *link // if it gets its credit only when the value is taken
}

// A waiter is a batch whose next put has no room, or else a neighbour's value.
type waiter struct {
	batch *Batch
	from  *link
	value Value
}

// queues is a node's values, and the claims on them.
type queues struct {
	*env
	byKey   map[string]*queue
	changed fifo[*queue] // those that have to be served
}

// get returns the queue of a key, which has to be served afterwards.
func (qs *queues) get(key string) *queue {
	q := qs.byKey[key]
	if q == nil {
		q = &queue{key: key}
		qs.byKey[key] = q
	}
	qs.touch(q)
	return q
}

func (qs *queues) touch(q *queue) {
	if !q.changed {
		q.changed = true
		qs.changed.push(q)
	}
}

func (qs *queues) hasRoom(q *queue) bool {
	return q.values.len() < qs.cfg.QueueLimit && q.line.len() == 0
}

// admit appends a neighbour's value. Past MaxKeys it holds back the credit, which
// bounds the keys that the neighbour can fill.
func (qs *queues) admit(q *queue, from *link, v Value) {
	if len(qs.byKey) > MaxKeys {
		q.values.push(entry{v, from})
		return
	}
	q.values.push(entry{Value: v})
	from.credit(q.key)
}

func (qs *queues) pop(q *queue) {
	if e := q.values.pop(); e.creditor != nil {
		e.creditor.credit(q.key)
	}
	q.peeked = false
}

// A claim is a gear's interest in the queues of one node. It holds nothing until it
// is reserved.
type claim struct {
	gear, homeName string
	wants          []want
	owner          *task // if the gear is this node's

	// The rest is for a guest: the claim of a neighbour's gear.
	home     *link
	id       uint64
	reported bool // its home was told that all is present
	asking   bool // it waits for another's reservation to end
	last     bool // this is the last site of that attempt
	since    process.Time
	said     reminder
	// reports counts those that may be unacknowledged. The last ends at reportsEnd in the stream.
	reports    int
	reportsEnd uint64

	reserved bool
}

// A want is an input, and where in its queue the value is.
type want struct {
	Input
	depth int
	first bool // no earlier want has this key
	queue *queue
}

func (c *claim) add(in Input) {
	w := want{Input: in, first: true}
	for _, earlier := range c.wants {
		if earlier.Key == in.Key {
			w.first = false
			if !earlier.Peek && !in.Peek {
				w.depth++
			}
		}
	}
	c.wants = append(c.wants, w)
}

// takes returns how many values the claim removes from a queue, or from all if that is nil.
func (c *claim) takes(q *queue) (count int) {
	return lists.Count(c.wants, func(w want) bool { return (q == nil || w.queue == q) && !w.Peek })
}

func (c *claim) needs(q *queue) int { return max(c.takes(q), 1) }

func (w *want) value() Value { return w.queue.values.all()[w.depth].Value }

func (qs *queues) register(c *claim) {
	for i := range c.wants {
		w := &c.wants[i]
		if w.queue = qs.get(w.Key); w.first {
			w.queue.claims.push(c)
			if c.home != nil {
				w.queue.guests++
			}
		}
	}
}

func (qs *queues) unregister(c *claim) {
	for i := range c.wants {
		if w := &c.wants[i]; w.first {
			w.queue.claims.remove(func(other *claim) bool { return other == c })
			if c.home != nil {
				w.queue.guests--
			}
			qs.touch(w.queue)
		}
	}
	if c.home != nil {
		delete(c.home.guests, c.id)
	}
}

// A supply is how the queues stand to a claim.
type supply int

const (
	available supply = iota
	locked           // all is there, but under another gear's reservation
	lacking
)

// supply returns an error if a value that c would get is of another type.
func (qs *queues) supply(c *claim) (supply, error) {
	s := available
	for i := range c.wants {
		switch w := &c.wants[i]; {
		case w.queue.values.len() <= w.depth:
			s = lacking
		case w.queue.takers > 0, w.queue.peekers > 0 && !w.Peek:
			s = max(s, locked)
		case w.Filter != nil && w.Filter.Type != w.value().Type && !w.Filter.alsoTakes(w.value()):
			return lacking, w.Filter.Mismatch(w.Key, qs.cfg.Name, w.value().Type)
		}
	}
	return s, nil
}

// setReserved locks or unlocks a claim's queues. Peeks do not exclude each other.
func (qs *queues) setReserved(c *claim, reserved bool) {
	if c.reserved == reserved {
		return
	}
	c.reserved = reserved
	step := -1
	if reserved {
		step = 1
	}
	for i := range c.wants {
		w := &c.wants[i]
		if qs.touch(w.queue); w.Peek {
			w.queue.peekers += step
		} else {
			w.queue.takers += step
		}
	}
}

// consume removes the values that a claim takes, and the claim.
func (qs *queues) consume(c *claim) {
	qs.setReserved(c, false)
	for i := range c.wants {
		w := &c.wants[i]
		w.queue.peeked = w.queue.peeked || w.Peek
	}
	for i := range c.wants {
		if w := &c.wants[i]; !w.Peek {
			qs.pop(w.queue)
		}
	}
	qs.unregister(c)
}
