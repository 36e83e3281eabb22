package mesh

import (
	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/averaging/lock"
)

// Status says how a node's links are doing. Its counts are of messages, since the start.
type Status struct {
	Sent     uint64
	Unsent   uint64 // given up, as the neighbour could not be reached in time
	Received uint64 // those that were dropped included

	// Messages that were received and dropped, by cause.
	Malformed uint64 // not of this method; under Lock, also those of strangers
	Forged    uint64 // not made with this node's key
	Replayed  uint64 // seen before, or overtaken by a later one
	Strangers uint64 // from a node that is no neighbour, or meant for another

	// Links has one for each neighbour. Under [Lock] it is empty.
	Links []Link
}

// A Link is the connection to one neighbour.
type Link struct {
	Neighbour Neighbour
	State     LinkState
	// Loss estimates the share of the neighbour's messages that do not arrive.
	Loss float64
}

// A LinkState says whether a link carries readings, and if not, why.
type LinkState uint8

// The states of a link.
const (
	Opening = LinkState(averaging.Opening) // too new to judge
	Up      = LinkState(averaging.Up)      // each end hears the other
	OneWay  = LinkState(averaging.OneWay)  // the neighbour is heard, but does not hear this node
	Down    = LinkState(averaging.Down)    // the neighbour is not heard
)

func (s LinkState) String() string { return averaging.LinkState(s).String() }

// Status returns the node's present status, or after [Node.Stop] its last.
func (n *Node) Status() (s Status) {
	n.runner.Inspect(func() {
		switch p := n.process.(type) {
		case *averaging.Node:
			s = statusOf(p.Status())
		case *lock.Node:
			s.Malformed = uint64(p.Stats().Rejected)
		}
	})
	network := n.runner.Counters()
	s.Sent, s.Unsent = network.Sent, network.Unsent
	s.Received = network.Received + network.Garbled
	s.Malformed += network.Garbled
	return s
}

func statusOf(from averaging.Status) Status {
	c := from.Counters
	s := Status{Malformed: c.Malformed, Forged: c.Forged, Replayed: c.Replayed, Strangers: c.Strangers}
	for _, l := range from.Links {
		neighbour := Neighbour{Name: l.Neighbour.Name, Addr: string(l.Neighbour.Addr)}
		s.Links = append(s.Links, Link{Neighbour: neighbour, State: LinkState(l.State), Loss: l.Loss})
	}
	return s
}
