package sim

import "time"

type event interface{ happen() }

type action func()

func (a action) happen() { a() }

// queue is a binary heap of events, by time and then by age. It is the
// simulator's hottest code, which is why it is not a container/heap.
type queue struct {
	items  []item
	pushed uint64
}

type item struct {
	at    time.Duration
	age   uint64
	event event
}

func (a *item) before(b *item) bool { return a.at < b.at || a.at == b.at && a.age < b.age }

func (q *queue) hasDue(by time.Duration) bool { return len(q.items) > 0 && q.items[0].at <= by }

func (q *queue) push(at time.Duration, e event) {
	q.pushed++
	added := item{at, q.pushed, e}
	hole := len(q.items)
	q.items = append(q.items, added)
	for parent := (hole - 1) / 2; hole > 0 && added.before(&q.items[parent]); parent = (hole - 1) / 2 {
		q.items[hole], hole = q.items[parent], parent
	}
	q.items[hole] = added
}

func (q *queue) pop() (time.Duration, event) {
	size := len(q.items) - 1
	first, last := q.items[0], q.items[size]
	hole := 0
	for child := 1; child < size; child = 2*hole + 1 {
		if child+1 < size && q.items[child+1].before(&q.items[child]) {
			child++
		}
		if !q.items[child].before(&last) {
			break
		}
		q.items[hole], hole = q.items[child], child
	}
	q.items[hole] = last
	q.items[size] = item{}
	q.items = q.items[:size]
	return first.at, first.event
}

// cancelActions makes each action that waits do nothing.
func (q *queue) cancelActions() {
	for i := range q.items {
		if _, is := q.items[i].event.(action); is {
			q.items[i].event = action(func() {})
		}
	}
}
