package dataflow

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

// queue returns the queue of a key, which has to be served afterwards.
func (n *Node) queue(key string) *queue {
	q := n.queues[key]
	if q == nil {
		q = &queue{key: key}
		n.queues[key] = q
	}
	n.touch(q)
	return q
}

func (n *Node) touch(q *queue) {
	if !q.changed {
		q.changed = true
		n.changed.push(q)
	}
}

func (n *Node) hasRoom(q *queue) bool { return q.values.len() < n.cfg.QueueLimit && q.line.len() == 0 }

// serve lets in what waits for room, and shows the queue to its claims.
func (n *Node) serve(q *queue) {
	for q.values.len() < n.cfg.QueueLimit && q.line.len() > 0 {
		if w := q.line.pop(); w.batch != nil {
			q.values.push(entry{Value: w.batch.Puts[w.batch.next].Value})
			w.batch.next++
			n.apply(w.batch)
		} else {
			n.admit(q, w.from, w.value)
		}
	}
	q.changed = false
	// Only a guest has to be told that a queue is empty.
	for i := 0; i < q.claims.len() && (q.values.len() > 0 || q.guests > 0); {
		c := q.claims.all()[i]
		n.review(c)
		if i < q.claims.len() && q.claims.all()[i] == c {
			i++
		}
	}
	if len(n.queues) > idleQueues && !q.changed && q.values.len() == 0 && q.claims.len() == 0 {
		delete(n.queues, q.key)
	}
}

// admit appends a neighbour's value. Past MaxKeys it holds back the credit, which
// bounds the keys that the neighbour can fill.
func (n *Node) admit(q *queue, from *link, v Value) {
	if len(n.queues) > MaxKeys {
		q.values.push(entry{v, from})
		return
	}
	q.values.push(entry{Value: v})
	n.credit(from, q.key)
}

func (n *Node) pop(q *queue) {
	if e := q.values.pop(); e.creditor != nil {
		n.credit(e.creditor, q.key)
	}
	q.peeked = false
}
