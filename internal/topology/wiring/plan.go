package wiring

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/wire"
)

// Limits.
const (
	// MaxNodes bounds the nodes of a topology, and the edges out of one node.
	MaxNodes = 1024
	// MaxText bounds a name, label, token or address, in bytes.
	MaxText = 255

	maxPlanBytes = 2 << 20
)

// A Plan is a tree if it has an Arity, and otherwise static.
type Plan struct {
	// Arity is the most children that a node of the tree has.
	Arity int
	// Names are given out in this order.
	Names []string
	Edges []Edge
}

// An Edge says that Names[From] knows Names[To] as Label.
type Edge struct {
	From, To int
	Label    string
}

// Check returns an error unless p can be adopted.
func (p Plan) Check() error {
	switch {
	case p.Arity < 0 || p.Arity >= MaxNodes:
		return fmt.Errorf("a node of a tree has from 1 to %d children", MaxNodes-1)
	case (p.Arity > 0) == (len(p.Names) > 0):
		return errors.New("a topology is either a tree or a list of nodes")
	case len(p.Names) > MaxNodes:
		return fmt.Errorf("the topology has %d nodes, and the manager's limit is %d", len(p.Names), MaxNodes)
	case len(p.appendTo(nil)) > maxPlanBytes:
		return fmt.Errorf("the names and labelled edges take more than the manager's limit of %d MiB", maxPlanBytes>>20)
	}
	for i, name := range p.Names {
		if err := checkText("node's name", name); err != nil {
			return err
		}
		if slices.Contains(p.Names[:i], name) {
			return fmt.Errorf("two nodes are named %q", name)
		}
	}
	return p.checkEdges()
}

func (p Plan) checkEdges() error {
	heads := make([]map[string]int, len(p.Names)) // of each node, by label
	for _, e := range p.Edges {
		if min(e.From, e.To) < 0 || max(e.From, e.To) >= len(p.Names) {
			return errors.New("an edge ends at no node")
		}
		if err := checkText("label", e.Label); err != nil {
			return err
		}
		if other, taken := heads[e.From][e.Label]; taken {
			return fmt.Errorf("node %q would know both %q and %q as %q; give the edges different labels",
				p.Names[e.From], p.Names[other], p.Names[e.To], e.Label)
		}
		if heads[e.From] == nil {
			heads[e.From] = map[string]int{}
		}
		if heads[e.From][e.Label] = e.To; len(heads[e.From]) > MaxNodes {
			return fmt.Errorf("node %q has more edges than the limit of %d", p.Names[e.From], MaxNodes)
		}
	}
	return nil
}

func checkText(what, text string) error {
	if text == "" || len(text) > MaxText {
		return fmt.Errorf("a %s takes 1 to %d bytes, and %.40q has %d", what, MaxText, text, len(text))
	}
	return nil
}

func (p Plan) String() string {
	if p.Arity > 0 {
		return fmt.Sprintf("a %d-ary tree", p.Arity)
	}
	return fmt.Sprintf("a %d-node graph", len(p.Names))
}

// difference names one way in which next differs from p, or is "". Order is no difference.
func (p Plan) difference(next Plan) string {
	if p.Arity != next.Arity {
		return fmt.Sprintf("it was %v, and is now %v", p, next)
	}
	return cmp.Or(p.beyond(next, " is gone"), next.beyond(p, " is new"))
}

// beyond describes the first thing that p has and other lacks.
func (p Plan) beyond(other Plan, verdict string) string {
	known := map[string]bool{}
	for _, part := range other.parts() {
		known[part] = true
	}
	for _, part := range p.parts() {
		if !known[part] {
			return part + verdict
		}
	}
	return ""
}

func (p Plan) parts() []string {
	parts := lists.Map(p.Names, func(name string) string { return fmt.Sprintf("the node %q", name) })
	for _, e := range p.Edges {
		parts = append(parts, fmt.Sprintf("the edge %q -> %q with the label %q", p.Names[e.From], p.Names[e.To], e.Label))
	}
	return parts
}

// appendTo appends: arity, names, edges (from, to, label).
func (p Plan) appendTo(b []byte) []byte {
	b = wire.AppendList(wire.AppendCount(b, p.Arity), p.Names, wire.AppendBytes)
	return wire.AppendList(b, p.Edges, func(b []byte, e Edge) []byte {
		return wire.AppendBytes(wire.AppendCount(wire.AppendCount(b, e.From), e.To), e.Label)
	})
}

func readPlan(r *wire.Reader) Plan {
	number := func() int { return int(min(r.Uint(), MaxNodes)) } // which Check refuses
	edge := func() Edge { return Edge{number(), number(), r.Text()} }
	return Plan{number(), wire.ReadList(r, MaxNodes, r.Text), wire.ReadList(r, maxPlanBytes, edge)}
}
