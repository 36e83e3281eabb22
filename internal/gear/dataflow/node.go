package dataflow

import (
	"fmt"
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/process"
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
