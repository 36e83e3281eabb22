package averaging

import (
	"slices"
)

// SetReadings is the event that sets some of a node's readings and leaves the
// rest. If it fails [CheckReadings], or would take the node past a limit,
// it is counted, logged and skipped whole.
type SetReadings struct{ Readings []Reading }

// ClearReadings is the event that withdraws a sensor's readings of the named
// quantities, or all of them if it names none.
type ClearReadings struct {
	Sensor string
	Names  []string
}

// SetNeighbours is the event that replaces a node's neighbours. Links to those
// that stay are undisturbed. If it fails [CheckNeighbours] it is logged and skipped.
type SetNeighbours struct{ Neighbours []Neighbour }

// An Estimate is what a node believes about the network. It is output whenever
// it changes, once a round at most. Nobody may change Quantities.
type Estimate struct {
	Quantities []Quantity // by name; those of which some node has a reading
	// Settled is the method's claim that the estimate is right. Each method says
	// what that promises. It cannot cover a change whose news has yet to arrive.
	Settled bool
	// Nodes includes relays. A method that does not count them gives only each Mean.
	Nodes int
	// Truncated says that the network has more than MaxQuantities, and that those
	// whose names sort last are left out. Without Nodes, only a node that has met
	// such a name knows.
	Truncated bool
}

func (e Estimate) equal(f Estimate) bool {
	return e.Settled == f.Settled && e.Nodes == f.Nodes && e.Truncated == f.Truncated &&
		slices.Equal(e.Quantities, f.Quantities)
}

// A Quantity sums up the readings that have one name. Each number is finite.
type Quantity struct {
	Name     string
	Mean     float64 // Sum / Weight
	Sum      float64 // of weight times value
	Weight   float64 // the sum of the weights
	Count    int     // of the nodes that have a reading
	Min, Max float64
}

// Status has a node's counters and links.
type Status struct {
	Counters Counters
	Links    []LinkStatus // in the order of the neighbours
}

// Counters count from the start of a node.
type Counters struct {
	Received uint64 // datagrams, the dropped ones included

	// Datagrams that were dropped, by cause.
	Malformed uint64 // not of this format, version or method
	Forged    uint64 // not made with this node's key
	Replayed  uint64 // seen before, overtaken, or of a session that has ended
	Strangers uint64 // from a node that is no neighbour, or meant for another

	BadReadings uint64 // SetReadings events that were skipped
}

// LinkStatus describes the link to one neighbour.
type LinkStatus struct {
	Neighbour Neighbour
	State     LinkState
	Parent    bool    // the neighbour is this node's parent, if the method has a tree
	Loss      float64 // the estimated share of the neighbour's datagrams that do not arrive
}

// LinkState says whether a link can be used.
type LinkState uint8

// The states of a link. Only one that is Up carries readings.
const (
	Opening LinkState = iota // too new to judge
	Up                       // each end hears the other
	OneWay                   // the neighbour is heard, but does not hear this node
	Down                     // the neighbour is not heard
)

func (s LinkState) String() string { return [...]string{"opening", "up", "one-way", "down"}[s] }
