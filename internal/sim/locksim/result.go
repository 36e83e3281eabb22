package locksim

import (
	"math"

	"github.com/synod/synod/internal/mesh/averaging/lock"
	"github.com/synod/synod/internal/sim/meshsim"
)

// Tolerance is the error, in units, up to which a value counts as right.
const Tolerance = 1

// Result describes a run. Unlike meshsim's, its Errors are in units, its Rounds
// go by [Tolerance], and Settled says only that the nodes agree, rightly or not.
type Result struct {
	meshsim.Result
	// Seconds and Stats cover the whole run and all the nodes. With Exchanges,
	// Occupied and TimedOut they are the columns of the thesis's table.
	Seconds float64
	lock.Stats
	// Drift is, by quantity, the mean of the final values less the true mean.
	Drift []float64
}

// Run simulates a network until its nodes agree, or for maxRounds. An exchange
// gives no value outside the range of those that went into it, so values that
// are right by then would stay right.
func Run(config Config, maxRounds int) (Result, error) {
	n, err := New(config)
	if err != nil {
		return Result{}, err
	}
	var errors []float64
	for {
		worst, spread := n.measure()
		errors = append(errors, worst)
		n.tracer.EndRound(n.round, len(n.nodes), n.Means)
		if settled := n.agree(spread); settled || n.round >= maxRounds {
			return n.result(errors, settled), nil
		}
		if config.Interrupt != nil {
			if err := config.Interrupt(); err != nil {
				return Result{}, err
			}
		}
		n.Step()
	}
}

// agree reports whether the values are as close as they can get. Nodes that keep
// their sum cannot all be equal unless the mean is a whole number.
func (n *Network) agree(spread uint8) bool {
	return (spread == 0 || spread == 1 && !n.config.Original) && !n.putting()
}

// measure returns, over all parts and quantities, the greatest distance of a
// value from its true mean, and of two values from each other.
func (n *Network) measure() (worst float64, spread uint8) {
	for _, part := range n.plan.Parts() {
		for q, mean := range part.TrueMean {
			var low, high uint8 = math.MaxUint8, 0
			for _, i := range part.Nodes {
				value := n.nodes[i].Colour()[q]
				low, high = min(low, value), max(high, value)
			}
			worst, spread = max(worst, mean-float64(low), float64(high)-mean), max(spread, high-low)
		}
	}
	return worst, spread
}

func (n *Network) result(errors []float64, settled bool) Result {
	r := Result{Result: n.start, Seconds: n.now().Sub(0).Seconds(), Drift: make([]float64, len(n.start.Quantities))}
	r.Settled, r.Errors, r.Simulated = settled, errors, n.round
	r.Messages, r.Bytes = n.messages, n.messages*lock.FrameSize
	r.Rounds = meshsim.RoundsWithin(errors, Tolerance)
	r.Estimates = make([][]float64, len(n.nodes))
	for i, node := range n.nodes {
		r.count(node.Stats())
		r.Estimates[i] = n.Means(i)
		for q, value := range r.Estimates[i] {
			r.Drift[q] += value
		}
	}
	for q, sum := range r.Drift {
		r.Drift[q] = sum/float64(len(n.nodes)) - r.TrueMean[q]
	}
	return r
}

func (r *Result) count(s lock.Stats) {
	r.Exchanges += s.Exchanges
	r.Averaged += s.Averaged
	r.TimedOut += s.TimedOut
	r.Occupied += s.Occupied
	r.LocksExpired += s.LocksExpired
	r.Rejected += s.Rejected
}
