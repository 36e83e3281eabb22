package manager

import (
	"cmp"
	"strings"

	"github.com/synod/synod/internal/topology/wiring"
	"github.com/synod/synod/topology"
)

// PlanOf returns the static plan that a graph draws. An edge's label is the name by which
// its tail knows its head; with none, that is the head's own name. An undirected edge
// stands for one each way. An edge that repeats another, label and all, adds nothing.
func PlanOf(g *topology.Graph) (wiring.Plan, error) {
	plan := wiring.Plan{Names: g.Names()}
	drawn := map[wiring.Edge]bool{}
	add := func(from, to int, label string) {
		if e := (wiring.Edge{From: from, To: to, Label: cmp.Or(label, g.Name(to))}); !drawn[e] {
			plan.Edges, drawn[e] = append(plan.Edges, e), true
		}
	}
	for _, l := range g.Links() {
		label := strings.TrimSpace(l.Attr("label")) // people pad labels to move them in the drawing
		if add(l.From, l.To, label); !g.Directed() {
			add(l.To, l.From, label)
		}
	}
	return plan, plan.Check()
}
