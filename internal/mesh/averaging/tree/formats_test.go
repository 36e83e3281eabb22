package tree

import (
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/testing/golden"
)

func TestAStateMatchesItsSamples(t *testing.T) {
	sums := totals{nodes: 9, truncated: true, quantities: []total{
		{name: "heat", sum: averaging.Product(-1<<50, 1<<40), weight: averaging.Widen(300), count: 8, min: -5, max: 7},
	}}
	toChild := message{tree: treeID{term: 1, root: 2}, depth: 3, confirmed: 4, answer: answer{edition: 5, totals: sums}}
	toParent := message{report: report{shape: 6, charge: 7, totals: sums}}
	golden.Check(t, "mesh-tree", 1, golden.Set{"to a child": toChild.append(nil), "to the parent": toParent.append(nil)})
}
