package meshsim

import (
	"math"
	"slices"
)

// Never is the Rounds of a run whose estimates are not right at its end.
const Never = -1

// Result describes a network as it is now, and how it got there. Lists of
// numbers are in the order of Quantities, with NaN where there is no number.
type Result struct {
	Nodes, Links int
	Quantities   []string
	TrueMean     []float64 // over all live nodes; each of Parts has its own
	Parts        []Part
	Estimates    [][]float64 // by node: its means
	Settled      bool        // every live node says so
	// Rounds is the first round after which Errors stays within Tolerance, or Never.
	Rounds    int
	Simulated int // rounds
	// Messages and Bytes count the datagrams sent in all of them, lost or not.
	Messages, Bytes int
	Errors          []float64 // [Network.Error] at the start, and after each round
}

// Run simulates a network until it is at rest, or for maxRounds.
func Run(config Config, maxRounds int) (Result, error) {
	n, err := New(config)
	if err != nil {
		return Result{}, err
	}
	for range maxRounds {
		if config.Interrupt != nil {
			if err := config.Interrupt(); err != nil {
				return Result{}, err
			}
		}
		if n.Run(1) {
			break
		}
	}
	return n.Result(), nil
}

// Run steps until the network is at rest, for maxRounds at most, and reports whether it is.
func (n *Network) Run(maxRounds int) bool {
	for range maxRounds {
		n.Step()
		if n.AtRest() {
			return true
		}
	}
	return false
}

// AtRest reports whether every estimate is settled and right, and no node has
// news for another. A death or a cut that hardly moves the means may still be
// waiting for its timeout.
func (n *Network) AtRest() bool {
	busy := func(node *node) bool { return node.process != nil && (node.rewired || node.process.Busy()) }
	return !slices.ContainsFunc(n.nodes, busy) && n.Settled() && n.Error() <= Tolerance
}

// Settled reports whether every live node calls its estimate settled.
func (n *Network) Settled() bool {
	return !slices.ContainsFunc(n.nodes, func(node *node) bool {
		return node.process != nil && !node.process.Estimate().Settled
	})
}

// Means returns the estimates of node i in the order of the quantities, with NaN
// where it has none.
func (n *Network) Means(i int) []float64 {
	means := slices.Repeat([]float64{math.NaN()}, len(n.quantities))
	for _, estimate := range n.Estimate(i).Quantities {
		means[n.currentTruth().column[estimate.Name]] = estimate.Mean
	}
	return means
}

// Result describes the run so far.
func (n *Network) Result() Result {
	t := n.currentTruth()
	r := Result{
		Nodes: len(n.nodes), Quantities: n.Quantities(), Parts: t.parts, Settled: n.Settled(),
		Rounds: RoundsWithin(n.errors, Tolerance), Simulated: n.round, Messages: n.messages, Bytes: n.bytes, Errors: slices.Clone(n.errors),
	}
	var live []int
	for i, node := range n.nodes {
		if n.Alive(i) {
			live = append(live, i)
		}
		r.Links += len(node.neighbours)
		r.Estimates = append(r.Estimates, n.Means(i))
	}
	r.Links /= 2
	r.TrueMean, _ = n.means(live, t.column)
	return r
}

// RoundsWithin returns the first round from which the errors stay within a tolerance, or Never.
func RoundsWithin(errors []float64, tolerance float64) int {
	first := Never
	for round := len(errors) - 1; round >= 0 && errors[round] <= tolerance; round-- {
		first = round
	}
	return first
}
