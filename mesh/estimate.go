package mesh

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/averaging/lock"
)

// An Estimate is what a node believes about its network.
type Estimate struct {
	// Quantities are those of which some node has a reading, in order of name.
	Quantities []Quantity
	// Settled means that the node knows of nothing that is still changing. News of
	// a new reading or of a death may yet be on its way. Under [Lock] it is never set.
	Settled bool
	// Nodes counts the nodes, relays included. Only [Tree] gives it.
	Nodes int
	// Truncated means that the network has more than 256 quantities, and that those
	// whose names sort last are left out.
	Truncated bool
}

// A Quantity sums up the readings that have one name.
type Quantity struct {
	Name string
	Mean float64 // weighted

	// Only [Tree] gives the rest.
	Sum      float64 // of weight times value
	Weight   float64 // the sum of the weights
	Count    int     // of the readings
	Min, Max float64
}

// Quantity returns the quantity with a name, and whether there is one.
func (e Estimate) Quantity(name string) (Quantity, bool) {
	if i := slices.IndexFunc(e.Quantities, func(q Quantity) bool { return q.Name == name }); i >= 0 {
		return e.Quantities[i], true
	}
	return Quantity{}, false
}

// An edition is an estimate that never changes, and the notice of the next.
type edition struct {
	estimate   Estimate
	superseded chan struct{}
}

func (e *edition) copy() Estimate {
	estimate := e.estimate
	estimate.Quantities = slices.Clone(estimate.Quantities)
	return estimate
}

// Estimate returns the node's present estimate, or after [Node.Stop] its last.
func (n *Node) Estimate() Estimate { return n.latest.Load().copy() }

// Watch yields the present estimate and then each new one, until ctx ends or the
// node stops. A slow loop skips to the newest, and never delays the node.
func (n *Node) Watch(ctx context.Context) iter.Seq[Estimate] {
	return func(yield func(Estimate) bool) {
		for e := n.latest.Load(); ctx.Err() == nil && yield(e.copy()); e = n.latest.Load() {
			select {
			case <-e.superseded:
			case <-ctx.Done():
			case <-n.runner.Done():
				if e == n.latest.Load() {
					return
				}
			}
		}
	}
}

// Wait returns the first estimate, from the present one on, that is good enough.
// Otherwise it returns the newest, with ctx's error or [ErrStopped].
func (n *Node) Wait(ctx context.Context, goodEnough func(Estimate) bool) (Estimate, error) {
	for estimate := range n.Watch(ctx) {
		if goodEnough(estimate) {
			return estimate, nil
		}
	}
	return n.Estimate(), cmp.Or(ctx.Err(), ErrStopped)
}

// take receives the process's outputs.
func (n *Node) take(output any) {
	switch o := output.(type) {
	case averaging.Estimate:
		n.publish(estimateOf(o))
	case lock.Changed:
		n.publish(estimateOfColour(o.Colour))
	}
}

func (n *Node) publish(estimate Estimate) {
	old := n.latest.Load()
	if old != nil && old.estimate.equal(estimate) {
		return
	}
	n.latest.Store(&edition{estimate, make(chan struct{})})
	if old != nil {
		close(old.superseded)
	}
}

func (e Estimate) equal(other Estimate) bool {
	return e.Settled == other.Settled && e.Nodes == other.Nodes && e.Truncated == other.Truncated &&
		slices.Equal(e.Quantities, other.Quantities)
}

func estimateOf(from averaging.Estimate) Estimate {
	estimate := Estimate{Settled: from.Settled, Nodes: from.Nodes, Truncated: from.Truncated}
	for _, q := range from.Quantities {
		estimate.Quantities = append(estimate.Quantities, Quantity(q))
	}
	return estimate
}
