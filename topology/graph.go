package topology

import (
	"errors"
	"slices"
)

// A Graph is a network of at least one node. Methods that take a node's number panic
// unless it is from 0 to Len()-1. The slices that they return are the caller's own.
type Graph struct {
	directed   bool
	names      []string
	numbers    map[string]int
	attrs      []attrs
	links      []Link
	neighbours [][]int
}

// A Link is one edge, from and to the nodes with these numbers.
type Link struct {
	From, To int
	attrs    attrs
}

// Attr returns an attribute of the link, such as "label", or "" if it has none.
func (l Link) Attr(key string) string { return l.attrs.get(key) }

// Len returns the number of nodes.
func (g *Graph) Len() int { return len(g.names) }

// Name returns a node's name, which no other node has.
func (g *Graph) Name(node int) string { return g.names[node] }

// Names returns the names of all nodes, in order.
func (g *Graph) Names() []string { return slices.Clone(g.names) }

// Index returns the number of the node with a name, and whether there is one.
func (g *Graph) Index(name string) (node int, ok bool) {
	node, ok = g.numbers[name]
	return node, ok
}

// Attr returns an attribute of a node, such as "addr", or "" if it has none.
func (g *Graph) Attr(node int, key string) string { return g.attrs[node].get(key) }

// Directed reports whether the file gives its edges a direction.
func (g *Graph) Directed() bool { return g.directed }

// Links returns every edge in the order written, loops and repeats included.
func (g *Graph) Links() []Link { return slices.Clone(g.links) }

// Neighbours returns the other nodes that a link joins to node, in either direction:
// each once, in rising order. Their number is the node's degree.
func (g *Graph) Neighbours(node int) []int { return slices.Clone(g.neighbours[node]) }

func newGraph(directed bool) *Graph {
	return &Graph{directed: directed, numbers: map[string]int{}}
}

// addNode adds a node whose name is new.
func (g *Graph) addNode(name string, a attrs) (int, error) {
	node := len(g.names)
	if node == maxNodes {
		return 0, errNodes
	}
	g.names, g.attrs, g.numbers[name] = append(g.names, name), append(g.attrs, a), node
	return node, nil
}

func (g *Graph) addLink(from, to int, a attrs) error {
	if len(g.links) == maxLinks {
		return errLinks
	}
	g.links = append(g.links, Link{from, to, a})
	return nil
}

// finish works out the neighbours, after which g does not change.
func (g *Graph) finish() (*Graph, error) {
	if g.Len() == 0 {
		return nil, errors.New("the graph has no nodes")
	}
	g.neighbours = make([][]int, g.Len())
	for _, l := range g.links {
		if l.From != l.To {
			g.neighbours[l.From] = append(g.neighbours[l.From], l.To)
			g.neighbours[l.To] = append(g.neighbours[l.To], l.From)
		}
	}
	for node, list := range g.neighbours {
		slices.Sort(list)
		g.neighbours[node] = slices.Compact(list)
	}
	return g, nil
}

// pair is equal for links that repeat each other.
func (g *Graph) pair(from, to int) [2]int {
	if !g.directed && from > to {
		return [2]int{to, from}
	}
	return [2]int{from, to}
}

type attr struct{ key, value string }

// attrs has each key once. It is never modified, so nodes and links can share one.
type attrs []attr

func (a attrs) index(key string) int {
	return slices.IndexFunc(a, func(at attr) bool { return at.key == key })
}

func (a attrs) get(key string) string {
	if i := a.index(key); i >= 0 {
		return a[i].value
	}
	return ""
}

// with returns a with more added. Of two values for a key, the later stands.
func (a attrs) with(more []attr) (attrs, error) {
	if len(more) == 0 {
		return a, nil
	}
	merged := slices.Clone(a)
	for _, at := range more {
		switch i := merged.index(at.key); {
		case i >= 0:
			merged[i] = at
		case len(merged) == maxAttrs:
			return nil, errAttrs
		default:
			merged = append(merged, at)
		}
	}
	return merged, nil
}
