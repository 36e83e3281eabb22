package locksim

import (
	"math"
	"slices"

	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/sim/meshsim"
)

// Method names lock beside the methods of meshsim.
const Method meshsim.Method = "lock"

// Layout is what does not depend on the method: nodes, links and readings, and the
// true means that follow from them. Its methods are those of [meshsim.Network].
type Layout interface {
	Len() int
	Neighbours(i int) []int
	Quantities() []string
	Readings(i int) []averaging.Reading
	Parts() []meshsim.Part
	Kill(i int)
	Cut(from, to int)
	Mend(from, to int)
	IsCut(from, to int) bool
}

// Round returns the number of rounds that have run.
func (n *Network) Round() int { return n.round }

// Means returns the values of node i, which are NaN while it is dead.
func (n *Network) Means(i int) (means []float64) {
	if !n.plan.Alive(i) {
		return slices.Repeat([]float64{math.NaN()}, len(n.start.Quantities))
	}
	for q := range n.start.Quantities {
		means = append(means, float64(n.nodes[i].Colour()[q]))
	}
	return means
}

// Error returns the worst distance of a value from its true mean, as a share of 255.
func (n *Network) Error() float64 {
	worst, _ := n.measure()
	return worst / math.MaxUint8
}

// Settled reports whether the nodes of each part agree, rightly or not.
func (n *Network) Settled() bool {
	_, spread := n.measure()
	return n.agree(spread)
}

// Restart starts node i afresh from its readings, dead or not.
func (n *Network) Restart(i int) error {
	if err := n.plan.Restart(i); err != nil {
		return err
	}
	return n.boot(i)
}

// SetReadings restarts node i, unless it is dead, since a node reads only as it starts.
func (n *Network) SetReadings(i int, readings ...averaging.Reading) error {
	if _, err := colourOf(slices.Concat(readings, n.Readings(i)), n.start.Quantities); err != nil {
		return err
	}
	if err := n.plan.SetReadings(i, readings...); err != nil || !n.plan.Alive(i) {
		return err
	}
	return n.boot(i)
}

// SetFaults changes the chance of loss. It takes no other fault.
func (n *Network) SetFaults(faults meshsim.Faults) error {
	if err := checkFaults(faults); err != nil {
		return err
	}
	if err := n.plan.SetFaults(faults); err != nil {
		return err
	}
	n.config.Faults = faults
	return nil
}
