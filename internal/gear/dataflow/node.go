package dataflow

import (
	"fmt"
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/clock/logical"
)

// A Node is a [process.Process]. Its events are [process.Message], *[Batch], *[Run],
// *[Survey], [Withdraw], [Seal], [Wire], [Leave] and [Goodbye]. Its outputs are
// *Batch, *Run, *Survey, [Failure] and [Traced].
type Node struct {
	cfg Config
	now process.Time
	out *process.Effects

	queues  map[string]*queue
	changed fifo[*queue] // those that have to be served

	tasks    []*task // in no order
	ready    fifo[*task]
	spare    fifo[*task]
	running  int
	lastSite uint64
	remindAt process.Time
	reminded int

	links     []*link // by name
	labels    map[string]string
	wirings   int // how often the labels or links have changed
	epoch     uint64
	linksDue  process.Time // when the first link has something to do
	strangers map[string]int

	snapshots    []*recording
	lastSnapshot uint64
	seen         map[string]snapshotID // the latest of each origin
	outcome      *Outcome

	sealed, leaving bool
	clock           logical.Vector
}

// New returns a node with no neighbours.
func New(cfg Config) *Node {
	return &Node{
		cfg: cfg.withDefaults(), epoch: cfg.Epoch, clock: cfg.Clock.Clone(), remindAt: process.Never, linksDue: process.Never,
		queues: map[string]*queue{}, strangers: map[string]int{}, seen: map[string]snapshotID{},
	}
}

// Handle implements [process.Process].
func (n *Node) Handle(now process.Time, event process.Event, out *process.Effects) {
	n.now, n.out = now, out
	switch e := event.(type) {
	case *Run:
		n.returned(e.task)
	case process.Message:
		n.receive(e)
	case *Batch:
		n.fromOutside(e)
	case Withdraw:
		n.withdraw(e.Batch)
	case *Survey:
		n.survey(e)
	case Wire:
		n.wire(e)
	case Seal:
		n.sealed = true
	case Leave:
		n.leaving = true
	case Goodbye:
		n.sayGoodbye()
	default:
		panic(fmt.Sprintf("dataflow: an event of type %T", event))
	}
	n.settle()
}

// Flush implements [process.Process].
func (n *Node) Flush(now process.Time, out *process.Effects) process.Time {
	n.now, n.out = now, out
	if now >= n.linksDue {
		n.dropRetired()
	}
	if now >= n.remindAt {
		n.remind()
	}
	wake := n.advanceSnapshots()
	n.startGears()
	if now >= n.linksDue {
		n.tendLinks()
	}
	return min(wake, n.linksDue, n.remindAt)
}

// settle takes every step that the queues allow.
func (n *Node) settle() {
	for n.changed.len() > 0 {
		n.serve(n.changed.pop())
	}
}

// Neighbours returns the labels that gears may use, sorted.
func (n *Node) Neighbours() []string { return slices.Sorted(maps.Keys(n.labels)) }

// CheckLabel returns an error unless gears may use a label.
func (n *Node) CheckLabel(label string) error {
	_, err := n.resolve(label)
	return err
}

// Reached reports whether the neighbour with a label has answered.
func (n *Node) Reached(label string) bool {
	l, err := n.resolve(label)
	return err == nil && (l == nil || l.up)
}

// Working reports whether a gear is taking its inputs, or has them and has not returned.
func (n *Node) Working() bool {
	return n.running > 0 || slices.ContainsFunc(n.tasks, func(t *task) bool { return t.state == Reserving || t.state == Ready })
}

// Drained reports whether the neighbours have all that this node has for them.
func (n *Node) Drained() bool {
	return n.Undelivered() == 0 && !slices.ContainsFunc(n.links, func(l *link) bool { return l.up && l.stream.len() > 0 })
}

// Undelivered returns the number of values for neighbours that are not known to have arrived.
func (n *Node) Undelivered() (values int) {
	for _, l := range n.links {
		values += l.unconfirmed
		for _, b := range l.blocked() {
			values += len(b.Puts) - b.next
		}
	}
	return values
}

// Leftovers returns the number of values in the queues, other than those left by a peek.
func (n *Node) Leftovers() (values int) {
	for _, key := range slices.Sorted(maps.Keys(n.queues)) {
		q := n.queues[key]
		if values += q.values.len() + q.line.len(); q.peeked {
			values--
		}
	}
	return values
}

// Outcome returns the stable verdict that was announced, or nil. It is forgotten
// when a new neighbour answers, as that comes from outside.
func (n *Node) Outcome() *Outcome { return n.outcome }
