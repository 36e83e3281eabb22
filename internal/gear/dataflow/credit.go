package dataflow

import (
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/wire"
)

// A flow is the sender's account of one key on one link. Each value costs a credit,
// which the receiver returns once the value is in the queue.
type flow struct {
	spent int
	line  fifo[waiter] // empty unless the whole window is spent
}

// credit returns one credit: with others at half a window, or else with the next
// delayed acknowledgement.
func (l *link) credit(key string) {
	if l.tornDown {
		return
	}
	l.owed[key]++
	if 2*l.owed[key] >= l.cfg.Window {
		l.sendCredits(key)
	} else {
		l.creditAt = min(l.creditAt, l.now.Add(ackDelay))
		*l.due = min(*l.due, l.creditAt)
	}
}

func (l *link) sendCredits(key string) {
	l.send(wire.AppendCount(wire.AppendBytes([]byte{kindCredit}, key), l.owed[key]), 0)
	delete(l.owed, key)
}

// blocked returns the batches that wait for credit.
func (l *link) blocked() (batches []*Batch) {
	for _, key := range slices.Sorted(maps.Keys(l.flows)) {
		for _, w := range l.flows[key].line.all() {
			batches = append(batches, w.batch)
		}
	}
	return batches
}
