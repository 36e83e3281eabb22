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
func (n *Node) credit(l *link, key string) {
	if l.severed {
		return
	}
	l.owed[key]++
	if 2*l.owed[key] >= n.cfg.Window {
		n.repay(l, key)
	} else {
		l.repayAt = min(l.repayAt, n.now.Add(ackDelay))
		n.linksDue = min(n.linksDue, l.repayAt)
	}
}

func (n *Node) repay(l *link, key string) {
	n.send(l, wire.AppendCount(wire.AppendBytes([]byte{kindCredit}, key), l.owed[key]), 0)
	delete(l.owed, key)
}

func (n *Node) onCredit(l *link, r *wire.Reader) {
	key, credits := r.Text(), r.Uint()
	f := l.flows[key]
	if r.Finish() != nil || f == nil || credits > uint64(f.spent) {
		r.Fail()
		return
	}
	f.spent -= int(credits)
	for f.spent < n.cfg.Window && f.line.len() > 0 {
		n.apply(f.line.pop().batch)
	}
	if f.spent == 0 {
		delete(l.flows, key)
	}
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
