package meshsim

import (
	"cmp"
	"math"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/mesh/averaging"
)

// Tolerance is the error up to which an estimate counts as right.
const Tolerance = 0.001

// A Part is a set of live nodes that are joined by links that work both ways.
type Part struct {
	Nodes    []int     // in order
	TrueMean []float64 // by quantity; NaN where the part has no reading
}

// truth is what the nodes should come to believe.
type truth struct {
	parts  []Part
	scales [][]float64 // by part and quantity: the mean absolute reading
	column map[string]int
}

func (n *Network) currentTruth() *truth {
	if n.truth != nil {
		return n.truth
	}
	t := &truth{column: make(map[string]int)}
	for q, name := range n.quantities {
		t.column[name] = q
	}
	seen := make([]bool, len(n.nodes))
	for i := range n.nodes {
		if !seen[i] && n.Alive(i) {
			members := n.reach(i, seen)
			means, scales := n.means(members, t.column)
			t.parts, t.scales = append(t.parts, Part{members, means}), append(t.scales, scales)
		}
	}
	n.truth = t
	return t
}

// reach returns the part of node start, and marks its nodes as seen.
func (n *Network) reach(start int, seen []bool) []int {
	members := []int{start}
	seen[start] = true
	for next := 0; next < len(members); next++ {
		i := members[next]
		for _, j := range n.nodes[i].neighbours {
			if !seen[j] && n.Alive(j) && !n.IsCut(i, j) && !n.IsCut(j, i) {
				seen[j], members = true, append(members, j)
			}
		}
	}
	slices.Sort(members)
	return members
}

// means returns, by quantity, the weighted mean and the mean absolute reading of some nodes.
func (n *Network) means(members []int, column map[string]int) (means, scales []float64) {
	totals := make([]struct{ sum, weight, size, count averaging.Wide }, len(n.quantities))
	for _, i := range members {
		for _, r := range n.nodes[i].readings {
			t, weight := &totals[column[r.Name]], cmp.Or(r.Weight, averaging.One)
			t.sum = t.sum.Add(averaging.Product(weight, r.Value))
			t.weight = t.weight.Add(averaging.Product(weight, averaging.One))
			t.size = t.size.Add(averaging.Widen(r.Value).Abs())
			t.count = t.count.Add(averaging.Widen(averaging.One))
		}
	}
	for _, t := range totals {
		mean, scale := math.NaN(), math.NaN()
		if t.count != (averaging.Wide{}) {
			// Readings that are all zero would otherwise leave no tolerance at all.
			mean, scale = t.sum.Over(t.weight), max(t.size.Over(t.count), averaging.Value(1).Float())
		}
		means, scales = append(means, mean), append(scales, scale)
	}
	return means, scales
}

// Parts returns the connected parts, in the order of their first nodes. Nobody
// may change them.
func (n *Network) Parts() []Part { return n.currentTruth().parts }

// Quantities returns the names of the quantities, in the order of results.
func (n *Network) Quantities() []string { return slices.Clone(n.quantities) }

// Error returns the worst distance of an estimate from its part's true mean, as
// a share of the part's mean absolute reading. An estimate that is missing, or
// is of a quantity that the part lacks, has the error 1.
func (n *Network) Error() (worst float64) {
	t := n.currentTruth()
	for p, part := range t.parts {
		present := len(part.TrueMean) - lists.Count(part.TrueMean, math.IsNaN)
		for _, i := range part.Nodes {
			estimates := n.Estimate(i).Quantities
			if len(estimates) != present {
				worst = max(worst, 1)
			}
			for _, estimate := range estimates {
				worst = max(worst, t.errorOf(p, estimate))
			}
		}
	}
	return worst
}

func (t *truth) errorOf(part int, estimate averaging.Quantity) float64 {
	q := t.column[estimate.Name]
	if mean := t.parts[part].TrueMean[q]; !math.IsNaN(mean) {
		return math.Abs(estimate.Mean-mean) / t.scales[part][q]
	}
	return 1
}
