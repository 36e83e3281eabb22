package averaging

import (
	"cmp"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
)

// A Node is the process that runs one method. It takes a [process.Message] or an
// event of this package, and outputs [Estimate]. It sends only when
// flushed.
type Node struct {
	name     string
	interval time.Duration
	method   Method
	codec    codec
	random   *rand.Rand

	local    Local
	links    []*link
	byRoute  map[route]*link
	estimate Estimate
	counters Counters

	started bool
	wake    process.Time
	stirred bool // an event has come since the last round
	// sensors says that some node of the network has several readings of one quantity,
	// under a method that counts them. It spreads with each datagram, and stays.
	sensors bool
}

// NewNode returns a node that runs method.
func NewNode(config Config, method Method) (*Node, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	n := &Node{
		name:     config.Name,
		interval: cmp.Or(config.Interval, DefaultInterval),
		method:   method,
		codec:    newCodec(method.Code(), config.Key),
		random:   rand.New(rand.NewChaCha8(config.Seed)),
	}
	n.local.Incarnation = n.random.Uint64()
	n.setNeighbours(config.Neighbours)
	return n, n.setReadings(config.Readings)
}

// Handle implements [process.Process].
func (n *Node) Handle(_ process.Time, event process.Event, out *process.Effects) {
	switch event := event.(type) {
	case process.Message:
		n.counters.Received++
		if err := n.receive(event.Frame); err != nil {
			n.dropped(event.From, err, out)
		}
	case SetReadings:
		if err := n.setReadings(event.Readings); err != nil {
			tally(&n.counters.BadReadings, out, "skipped a bad reading", "cause", err)
		}
	case ClearReadings:
		n.local.Readings, n.stirred = event.From(n.local.Readings), true
	case SetNeighbours:
		if err := CheckNeighbours(n.name, event.Neighbours); err != nil {
			out.Log(slog.LevelWarn, "kept the old neighbours", "cause", err)
			return
		}
		n.setNeighbours(event.Neighbours)
	}
}

var errStranger = errors.New("its sender is not listed as a neighbour, or calls this node by another name")

func (n *Node) receive(frame []byte) error {
	d, err := n.codec.decode(frame)
	if err != nil {
		return err
	}
	l := n.byRoute[d.route]
	if l == nil {
		return errStranger
	}
	n.stirred = n.stirred || d.piece.count > 0 || d.echo == l.offer
	n.sensors = n.sensors || d.sensors
	return l.receive(&d)
}

func (n *Node) dropped(from process.Address, err error, out *process.Effects) {
	counter := &n.counters.Malformed
	switch {
	case errors.Is(err, errReplayed):
		n.counters.Replayed++ // an honest network does this too, so it is not logged
		return
	case errors.Is(err, errForged):
		counter = &n.counters.Forged
	case errors.Is(err, errStranger):
		counter = &n.counters.Strangers
	}
	tally(counter, out, "dropped a datagram", "from", string(from), "cause", err)
}

// tally counts a mishap, and logs the 1st, 2nd, 4th, 8th... so that a flood of
// them cannot fill a disk.
func tally(counter *uint64, out *process.Effects, message string, attrs ...any) {
	if *counter++; *counter&(*counter-1) == 0 {
		out.Log(slog.LevelWarn, message, append(attrs, "total", *counter)...)
	}
}

func (n *Node) setNeighbours(neighbours []Neighbour) {
	old, known := n.links, n.byRoute
	n.links, n.byRoute = make([]*link, len(neighbours)), make(map[route]*link, len(neighbours))
	for i, neighbour := range neighbours {
		l := known[routeOf(neighbour.Name, n.name)]
		if l == nil {
			l = newLink(n.name, neighbour, n.method, n.random)
		}
		l.neighbour = neighbour
		n.links[i], n.byRoute[l.in] = l, l
	}
	for _, l := range old {
		if n.byRoute[l.in] == nil {
			l.end()
		}
	}
	n.local.Neighbours, n.stirred = len(neighbours), true
}

// Flush implements [process.Process]. It runs a round if one is due.
func (n *Node) Flush(now process.Time, out *process.Effects) process.Time {
	if n.started && now < n.wake {
		return n.wake
	}
	n.round(out)
	if n.wake = n.wake.Add(n.interval); !n.started || n.wake <= now {
		n.wake = now.Add(n.interval) // rounds that were missed are not made up for
	}
	n.started = true
	return n.wake
}

func (n *Node) round(out *process.Effects) {
	n.local.Opening, n.stirred = false, false
	for _, l := range n.links {
		l.age()
		n.local.Opening = n.local.Opening || l.state() == Opening
	}
	if estimate := n.method.Round(n.local); !n.started || !estimate.equal(n.estimate) {
		n.estimate = estimate
		out.Output(estimate)
	}
	for _, l := range n.links {
		if d, send := l.next(); send {
			d.sensors = n.sensors
			out.Send(l.neighbour.Addr, n.codec.encode(&d))
		}
	}
}

// Estimate returns the last estimate that was output.
func (n *Node) Estimate() Estimate { return n.estimate }

// Status returns the node's counters and links.
func (n *Node) Status() Status {
	return Status{n.counters, lists.Map(n.links, (*link).status)}
}

// Busy reports whether the node has news that it has not acted on, or that a
// neighbour has not acknowledged.
func (n *Node) Busy() bool {
	return n.stirred || slices.ContainsFunc(n.links, func(l *link) bool {
		return l.session != nil && l.session.outbox.busy()
	})
}
