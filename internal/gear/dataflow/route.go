package dataflow

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
)

// This file hands what happens on a link or in a queue to the parts that it concerns.

func (n *Node) receive(m process.Message) {
	r := wire.NewReader(m.Frame)
	from, to, h := readHeader(r)
	if r.Failed() {
		n.out.Hangups = append(n.out.Hangups, process.Hangup{Link: m.Link, Reason: "it sent a malformed frame"})
		return
	}
	l := n.neighbours.linkTo(string(from))
	if l == nil || string(to) != n.cfg.Name {
		n.neighbours.noteStranger(string(from), string(to))
		return
	}
	n.neighbours.due = n.now
	if l = n.neighbours.identify(l, h); l == nil {
		return
	}
	if !l.up {
		l.up, n.termination.outcome = true, nil
		l.expect()
	}
	if l.acknowledge(h); l.muted {
		n.guests.unmute(l)
		n.settle()
	}
	if err := l.deliver(h, r, n.dispatch); err != nil {
		n.out.Hangups = append(n.out.Hangups, process.Hangup{Link: m.Link, Reason: "it sent a malformed message"})
	}
	if h.flags&flagGoodbye != 0 {
		l = n.neighbours.renew(l, "has left")
		l.theirs, l.departed = h.source+1, true // so that its stragglers are stale
	}
}

// dispatch handles the next message of a link's stream.
func (n *Node) dispatch(l *link, message []byte) error {
	r := wire.NewReader(message)
	kind := r.Byte()
	n.recordings.addMessage(l, kind)
	switch kind {
	case kindPut:
		n.putter.onPut(l, r)
	case kindWatch:
		n.guests.onWatch(l, r)
	case kindPresent, kindAbsent, kindRefused:
		n.scheduler.onReport(l, kind, r)
	case kindReserve:
		n.guests.onReserve(l, r)
	case kindGranted:
		n.scheduler.onGranted(l, r)
	case kindFailed:
		n.scheduler.onFailed(l, r)
	case kindCommit, kindRelease, kindCancel:
		n.guests.onDecision(l, kind, r)
	case kindCredit:
		n.putter.onCredit(l, r)
	case kindMarker:
		n.snapshots.onMarker(l, r)
	case kindDeclined:
		n.snapshots.onDeclined(l, r)
	case kindPart:
		n.snapshots.onPart(r)
	case kindDone:
		n.snapshots.onDone(l, r)
	case kindOutcome:
		n.snapshots.onOutcome(l, r)
	default:
		r.Fail()
	}
	n.settle()
	return r.Finish()
}

// tearDown undoes all that rests on a link, which no label leads to any more. Puts that
// still waited for credit go to wherever their labels lead now.
func (n *Node) tearDown(l *link, why string) {
	l.tornDown = true
	n.neighbours.generation++
	n.snapshots.abort(l, why)
	lost := l.unconfirmed
	for _, id := range slices.Sorted(maps.Keys(l.guests)) {
		lost += n.guests.evict(l.guests[id])
	}
	for _, id := range slices.Sorted(maps.Keys(l.sites)) {
		n.scheduler.lose(l.sites[id])
	}
	for _, b := range l.blocked() {
		n.putter.apply(b)
	}
	n.settle()
	if lost > 0 {
		n.out.Log(slog.LevelWarn, "a node "+why+", and values may be lost", "neighbour", l.Name, "values", lost)
	} else {
		n.out.Log(slog.LevelDebug, "a node "+why, "neighbour", l.Name)
	}
}

// settle takes every step that the queues allow.
func (n *Node) settle() {
	for n.queues.changed.len() > 0 {
		n.serve(n.queues.changed.pop())
	}
}

// serve lets in what waits for room, and shows the queue to its claims.
func (n *Node) serve(q *queue) {
	for q.values.len() < n.cfg.QueueLimit && q.line.len() > 0 {
		if w := q.line.pop(); w.batch != nil {
			q.values.push(entry{Value: w.batch.Puts[w.batch.next].Value})
			w.batch.next++
			n.putter.apply(w.batch)
		} else {
			n.queues.admit(q, w.from, w.value)
		}
	}
	q.changed = false
	// Only a guest has to be told that a queue is empty.
	for i := 0; i < q.claims.len() && (q.values.len() > 0 || q.guests > 0); {
		c := q.claims.all()[i]
		switch {
		case c.reserved:
		case c.home != nil:
			n.guests.review(c)
		case c.owner.state == Waiting:
			n.scheduler.try(c.owner)
		}
		if i < q.claims.len() && q.claims.all()[i] == c {
			i++
		}
	}
	if len(n.queues.byKey) > idleQueues && !q.changed && q.values.len() == 0 && q.claims.len() == 0 {
		delete(n.queues.byKey, q.key)
	}
}
