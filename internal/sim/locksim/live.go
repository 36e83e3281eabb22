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

// A Live network is stepped, and changed between rounds, as a [meshsim.Network] is.
// Lock knows of no such changes, so after one its nodes agree on a wrong value.
type Live struct {
	Layout
	n *network
}

// New returns a network at round 0.
func New(config Config) (*Live, error) {
	n, err := newNetwork(config)
	if err != nil {
		return nil, err
	}
	return &Live{n.plan, n}, nil
}

// Step runs one round.
func (l *Live) Step() { l.n.step() }

// Round returns the number of rounds that have run.
func (l *Live) Round() int { return l.n.round }

// Means returns the values of node i, which are NaN while it is dead.
func (l *Live) Means(i int) []float64 {
	if !l.n.plan.Alive(i) {
		return slices.Repeat([]float64{math.NaN()}, len(l.n.start.Quantities))
	}
	return l.n.values(i)
}

// Error returns the worst distance of a value from its true mean, as a share of 255.
func (l *Live) Error() float64 {
	worst, _ := l.n.measure()
	return worst / math.MaxUint8
}

// Settled reports whether the nodes of each part agree, rightly or not.
func (l *Live) Settled() bool {
	_, spread := l.n.measure()
	return l.n.agree(spread)
}

// Restart starts node i afresh from its readings, dead or not.
func (l *Live) Restart(i int) error {
	if err := l.n.plan.Restart(i); err != nil {
		return err
	}
	return l.n.boot(i)
}

// SetReadings restarts node i, unless it is dead, since a node reads only as it starts.
func (l *Live) SetReadings(i int, readings ...averaging.Reading) error {
	if _, err := colourOf(slices.Concat(readings, l.Readings(i)), l.n.start.Quantities); err != nil {
		return err
	}
	if err := l.n.plan.SetReadings(i, readings...); err != nil || !l.n.plan.Alive(i) {
		return err
	}
	return l.n.boot(i)
}

// SetFaults changes the chance of loss. It takes no other fault.
func (l *Live) SetFaults(faults meshsim.Faults) error {
	if err := checkFaults(faults); err != nil {
		return err
	}
	if err := l.n.plan.SetFaults(faults); err != nil {
		return err
	}
	l.n.config.Faults = faults
	return nil
}
