package dataflow

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
)

// A Node is a [process.Process]. Its events are [process.Message], *[Batch], *[Run],
// *[SnapshotRequest], [Withdraw], [Seal], [Wire], [Leave] and [Goodbye]. Its outputs are
// *Batch, *Run, *SnapshotRequest, [Failure] and [Traced].
type Node struct {
	*env
	queues      *queues
	neighbours  *neighbours
	scheduler   *scheduler
	guests      *guests
	putter      *putter
	snapshots   *snapshotter
	recordings  *recordings
	termination *termination
	reminders   *reminders
	timer       *reminderTimer
}

// env is what every part has: the configuration, and the time and effects of the present step.
type env struct {
	cfg Config
	now process.Time
	out *process.Effects
}

// New returns a node with no neighbours.
func New(cfg Config) *Node {
	e := &env{cfg: cfg.withDefaults()}
	n := &Node{env: e, queues: &queues{env: e, byKey: map[string]*queue{}}, recordings: new(recordings), timer: &reminderTimer{e, process.Never}}
	tracer := &tracer{e, cfg.Clock.Clone()}
	n.neighbours = &neighbours{env: e, tearDown: n.tearDown, incarnation: cfg.Incarnation, due: process.Never, strangers: map[string]int{}}
	n.termination = &termination{neighbours: n.neighbours}
	n.scheduler = &scheduler{
		env: e, queues: n.queues, neighbours: n.neighbours, termination: n.termination, recordings: n.recordings, tracer: tracer, timer: n.timer,
	}
	n.guests = &guests{e, n.queues, n.recordings, tracer, n.timer}
	n.putter = &putter{e, n.queues, n.neighbours, n.scheduler, n.termination, n.recordings, tracer}
	n.snapshots = &snapshotter{
		env: e, neighbours: n.neighbours, termination: n.termination, recordings: n.recordings, record: n.record, seen: map[string]snapshotID{},
	}
	n.reminders = &reminders{env: e, scheduler: n.scheduler, neighbours: n.neighbours, timer: n.timer, record: n.record}
	return n
}

// Handle implements [process.Process].
func (n *Node) Handle(now process.Time, event process.Event, out *process.Effects) {
	n.now, n.out = now, out
	switch e := event.(type) {
	case *Run:
		n.scheduler.returned(e.task)
		if n.putter.apply(&e.Batch); e.line != nil {
			n.timer.set()
		}
	case process.Message:
		n.receive(e)
	case *Batch:
		n.putter.fromOutside(e)
	case Withdraw:
		n.putter.withdraw(e.Batch)
	case *SnapshotRequest:
		n.snapshots.start(e)
	case Wire:
		n.neighbours.wire(e)
		n.scheduler.rewired()
	case Seal:
		n.termination.sealed = true
	case Leave:
		n.scheduler.leaving = true
	case Goodbye:
		n.neighbours.sayGoodbye()
	default:
		panic(fmt.Sprintf("dataflow: an event of type %T", event))
	}
	n.settle()
}

// Flush implements [process.Process].
func (n *Node) Flush(now process.Time, out *process.Effects) process.Time {
	n.now, n.out = now, out
	if now >= n.neighbours.due {
		n.neighbours.dropRetired()
	}
	if now >= n.timer.at {
		n.reminders.remind()
	}
	wake := n.snapshots.advance()
	n.scheduler.start()
	if now >= n.neighbours.due {
		n.neighbours.flush()
	}
	return min(wake, n.neighbours.due, n.timer.at)
}

// Neighbours returns the labels that gears may use, sorted.
func (n *Node) Neighbours() []string { return slices.Sorted(maps.Keys(n.neighbours.labels)) }

// CheckLabel returns an error unless gears may use a label.
func (n *Node) CheckLabel(label string) error { return n.neighbours.check(label) }

// Reached reports whether the neighbour with a label has answered.
func (n *Node) Reached(label string) bool {
	l, err := n.neighbours.resolve(label)
	return err == nil && (l == nil || l.up)
}

// Working reports whether a gear is taking its inputs, or has them and has not returned.
func (n *Node) Working() bool {
	return n.scheduler.running > 0 || slices.ContainsFunc(n.scheduler.tasks, func(t *task) bool { return t.state == Reserving || t.state == Ready })
}

// Drained reports whether the neighbours have all that this node has for them.
func (n *Node) Drained() bool {
	return n.Undelivered() == 0 && !slices.ContainsFunc(n.neighbours.links, func(l *link) bool { return l.up && l.stream.len() > 0 })
}

// Undelivered returns the number of values for neighbours that are not known to have arrived.
func (n *Node) Undelivered() (values int) {
	for _, l := range n.neighbours.links {
		values += l.unconfirmed
		for _, b := range l.blocked() {
			values += len(b.Puts) - b.next
		}
	}
	return values
}

// Leftovers returns the number of values in the queues, other than those left by a peek.
func (n *Node) Leftovers() (values int) {
	for _, key := range slices.Sorted(maps.Keys(n.queues.byKey)) {
		q := n.queues.byKey[key]
		if values += q.values.len() + q.line.len(); q.peeked {
			values--
		}
	}
	return values
}

// Outcome returns the stable verdict that was announced, or nil. It is forgotten
// when a new neighbour answers, as that comes from outside.
func (n *Node) Outcome() *Outcome { return n.termination.outcome }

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
