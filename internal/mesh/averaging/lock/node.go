package lock

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// A Node is one member of the network, as a [process.Process]. It takes each
// [process.Message] as one frame, and knows the sender by the id inside, since
// every frame comes over a new connection. The world should deliver the frames
// for any one neighbour in order.
type Node struct {
	config Config
	colour Colour
	stats  Stats

	role role
	// deadline is when the role ends if no frame ends it first.
	deadline process.Time
	// answers has a place for each neighbour, while the role is initiator.
	answers []answer
	// holder is the neighbour that has the lock, while the role is participant.
	holder int
}

type role uint8

const (
	unstarted role = iota
	free
	initiator
	participant
)

// Stats counts what a node has done.
type Stats struct {
	// Exchanges are those that it began. Of them, Averaged ended in a PUT and
	// TimedOut lacked an answer.
	Exchanges, Averaged, TimedOut int
	// Occupied is the number of OCU frames that it sent.
	Occupied int
	// LocksExpired is how often it gave up waiting for a PUT or a NOT.
	LocksExpired int
	// Rejected counts the frames that were malformed or not from a neighbour.
	Rejected int
}

// Changed is the output that gives a node's colour: once at the start, and then
// whenever it changes.
type Changed struct{ Colour Colour }

// New returns a free node.
func New(config Config) (*Node, error) {
	config = config.withDefaults()
	if err := config.check(); err != nil {
		return nil, err
	}
	return &Node{config: config, colour: config.Colour, answers: make([]answer, len(config.Neighbours))}, nil
}

// Colour returns the node's present value.
func (n *Node) Colour() Colour { return n.colour }

// Stats returns the counts so far.
func (n *Node) Stats() Stats { return n.stats }

// Handle takes a frame, and ignores any other event.
func (n *Node) Handle(now process.Time, event process.Event, out *process.Effects) {
	message, ok := event.(process.Message)
	if !ok {
		return
	}
	frame, err := Parse(message.Frame)
	from := slices.IndexFunc(n.config.Neighbours, func(peer Neighbour) bool { return peer.ID == frame.From })
	if err != nil || from < 0 {
		n.stats.Rejected++
		return
	}
	// A node that was held up must not finish an exchange whose locks may have expired.
	if n.role == initiator && now >= n.deadline {
		n.abandon(now, out)
	}
	switch frame.Kind {
	case GET:
		n.onGet(now, from, out)
	case RES, OCU:
		n.onAnswer(now, from, frame, out)
	case PUT, NOT:
		n.onVerdict(now, from, frame, out)
	}
}

// Flush ends the present role if its time is up.
func (n *Node) Flush(now process.Time, out *process.Effects) process.Time {
	if now < n.deadline && n.role != unstarted {
		return n.deadline
	}
	switch n.role {
	case unstarted:
		out.Output(Changed{n.colour})
		n.release(now)
	case free:
		n.begin(now, out)
	case initiator:
		n.abandon(now, out)
	case participant:
		n.stats.LocksExpired++
		n.release(now)
	}
	return n.deadline
}

// release frees the node and draws the time of its next exchange.
func (n *Node) release(now process.Time) {
	n.role, n.deadline = free, process.Never
	if len(n.config.Neighbours) > 0 {
		n.deadline = now.Add(1 + time.Duration(n.config.Rand.Int64N(int64(n.config.Wait))))
	}
}

func (n *Node) take(colour Colour, out *process.Effects) {
	if colour != n.colour {
		n.colour = colour
		out.Output(Changed{colour})
	}
}

func (n *Node) send(to int, kind Kind, colour Colour, out *process.Effects) {
	out.Send(n.config.Neighbours[to].Address, Frame{From: n.config.ID, Kind: kind, Colour: colour}.Bytes())
}

func (n *Node) sendAll(kind Kind, colour Colour, out *process.Effects) {
	for to := range n.config.Neighbours {
		n.send(to, kind, colour, out)
	}
}
