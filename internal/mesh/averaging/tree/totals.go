package tree

import (
	"math"
	"slices"

	"github.com/synod/synod/internal/mesh/averaging"
)

// maxCount is where counts stop, so that they fit an int on any processor.
const maxCount = math.MaxInt32

// totals sum up the readings of a set of nodes. They are never changed in place.
type totals struct {
	nodes      uint64
	truncated  bool
	quantities []total // by name
}

type total struct {
	name     string
	sum      averaging.Wide // of weight times value
	weight   averaging.Wide // in millionths
	count    uint64
	min, max averaging.Value
}

func totalsOf(readings []averaging.Reading) totals {
	t := totals{nodes: 1, quantities: make([]total, 0, len(readings))}
	for _, r := range readings {
		one := total{r.Name, averaging.Product(r.Weight, r.Value), averaging.Widen(r.Weight), 1, r.Value, r.Value}
		if last := len(t.quantities) - 1; last >= 0 && t.quantities[last].name == r.Name {
			t.quantities[last] = t.quantities[last].plus(one)
		} else {
			t.quantities = append(t.quantities, one)
		}
	}
	return t
}

func (t totals) empty() bool { return t.nodes == 0 }

func (t totals) equal(u totals) bool {
	return t.nodes == u.nodes && t.truncated == u.truncated && slices.Equal(t.quantities, u.quantities)
}

// plus merges two totals. Past the limit it keeps the names that sort first: no
// subtree can have dropped one of those, so their totals are still exact.
func (t totals) plus(u totals) totals {
	if u.empty() {
		return t
	}
	a, b := t.quantities, u.quantities
	merged := make([]total, 0, max(len(a), len(b)))
	for len(a)+len(b) > 0 && len(merged) < averaging.MaxQuantities {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].name < b[0].name:
			merged, a = append(merged, a[0]), a[1:]
		case len(a) == 0 || b[0].name < a[0].name:
			merged, b = append(merged, b[0]), b[1:]
		default:
			merged, a, b = append(merged, a[0].plus(b[0])), a[1:], b[1:]
		}
	}
	return totals{min(t.nodes+u.nodes, maxCount), t.truncated || u.truncated || len(a)+len(b) > 0, merged}
}

func (t total) plus(u total) total {
	return total{
		t.name, t.sum.Add(u.sum), t.weight.Add(u.weight),
		min(t.count+u.count, maxCount), min(t.min, u.min), max(t.max, u.max),
	}
}

func (t totals) estimate() averaging.Estimate {
	e := averaging.Estimate{Nodes: int(t.nodes), Truncated: t.truncated}
	for _, q := range t.quantities {
		e.Quantities = append(e.Quantities, averaging.Quantity{
			Name:   q.name,
			Mean:   q.sum.Over(q.weight.Mul(int64(averaging.One))),
			Sum:    q.sum.Over(averaging.Product(averaging.One, averaging.One)),
			Weight: q.weight.Over(averaging.Widen(averaging.One)),
			Count:  int(q.count), Min: q.min.Float(), Max: q.max.Float(),
		})
	}
	return e
}
