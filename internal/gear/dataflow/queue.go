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
