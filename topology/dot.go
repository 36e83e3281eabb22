package topology

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"gonum.org/v1/gonum/graph/formats/dot"
	"gonum.org/v1/gonum/graph/formats/dot/ast"

	"github.com/synod/synod/internal/base/lists"
)

// ReadDOT reads one graph or digraph in Graphviz's language. A node's name is its ID.
func ReadDOT(r io.Reader) (*Graph, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	prepared, err := prepareDOT(text)
	if err != nil {
		return nil, err
	}
	file, err := dot.ParseBytes(prepared)
	if err != nil {
		return nil, fmt.Errorf("line %.200w", err) // which begins LINE:COLUMN, and ends with a token of any length
	}
	root := file.Graphs[0]
	d := dotReader{graph: newGraph(root.Directed)}
	if root.Strict {
		d.strict = map[[2]int]int{}
	}
	if d.statements(root.Stmts, &subgraph{}); d.err != nil {
		return nil, d.err
	}
	return d.graph.finish()
}

// A dotReader gives a syntax tree the meaning that Graphviz gives it.
type dotReader struct {
	graph    *Graph
	strict   map[[2]int]int // in a strict graph, the link between each two nodes
	mentions []int          // every node that a statement has named, in order
	expanded int
	err      error // the first, after which nothing more is done
}

// A subgraph that has a name may be opened again, and then goes on where it left off.
type subgraph struct {
	own, inForce defaults // inForce includes what it inherits
	spans        [][2]int // its stretches of dotReader.mentions
	children     map[string]*subgraph
}

// defaults are the attributes of the nodes and links that are yet to appear.
type defaults struct{ node, link attrs }

func (d *dotReader) fail(err error) { d.err = cmp.Or(d.err, err) }

// expand accounts for n items of work, and reports whether to go on.
func (d *dotReader) expand(n int) bool {
	if d.expanded += n; d.expanded > maxExpansion {
		d.fail(errExpansion)
	}
	return d.err == nil
}

func (d *dotReader) merge(base attrs, more []attr) attrs {
	if len(more) == 0 || !d.expand(len(base)+len(more)) {
		return base
	}
	merged, err := base.with(more)
	d.fail(err)
	return merged
}

func unquoteAttrs(list []*ast.Attr) []attr {
	return lists.Map(list, func(a *ast.Attr) attr { return attr{unquote(a.Key), unquote(a.Val)} })
}

func (d *dotReader) statements(list []ast.Stmt, in *subgraph) {
	for i := 0; i < len(list) && d.err == nil; i++ {
		switch s := list[i].(type) {
		case *ast.NodeStmt:
			d.describe(d.vertex(s.Node, in), unquoteAttrs(s.Attrs))
		case *ast.EdgeStmt:
			d.chain(s, in)
		case *ast.AttrStmt:
			d.setDefaults(s, in)
		case *ast.Subgraph:
			d.enter(s, in)
		}
	}
}

func (d *dotReader) describe(nodes []int, more []attr) {
	for _, node := range nodes {
		d.graph.attrs[node] = d.merge(d.graph.attrs[node], more)
	}
}

func (d *dotReader) setDefaults(s *ast.AttrStmt, in *subgraph) {
	more := unquoteAttrs(s.Attrs)
	for _, set := range []*defaults{&in.own, &in.inForce} {
		if s.Kind == ast.NodeKind {
			set.node = d.merge(set.node, more)
		}
		if s.Kind == ast.EdgeKind {
			set.link = d.merge(set.link, more)
		}
	}
}

func (d *dotReader) enter(s *ast.Subgraph, parent *subgraph) *subgraph {
	sub := parent.child(s.ID)
	sub.inForce = defaults{d.merge(parent.inForce.node, sub.own.node), d.merge(parent.inForce.link, sub.own.link)}
	start := len(d.mentions)
	if d.statements(s.Stmts, sub); len(d.mentions) > start {
		sub.spans = append(sub.spans, [2]int{start, len(d.mentions)})
	}
	return sub
}

func (s *subgraph) child(id string) *subgraph {
	if id == "" {
		return &subgraph{}
	}
	if s.children == nil {
		s.children = map[string]*subgraph{}
	}
	name := unquote(id)
	if s.children[name] == nil {
		s.children[name] = &subgraph{}
	}
	return s.children[name]
}

// vertex returns the nodes that one end of an edge stands for, adding those that are new.
func (d *dotReader) vertex(v ast.Vertex, in *subgraph) (nodes []int) {
	switch v := v.(type) {
	case *ast.Node:
		name := unquote(v.ID)
		node, known := d.graph.Index(name)
		if !known {
			var err error
			node, err = d.graph.addNode(name, in.inForce.node)
			d.fail(err)
		}
		d.mentions = append(d.mentions, node)
		return []int{node}
	case *ast.Subgraph:
		for _, span := range d.enter(v, in).spans {
			if d.expand(span[1] - span[0]) {
				nodes = append(nodes, d.mentions[span[0]:span[1]]...)
			}
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// ends returns the sets of nodes that the edge operators of a statement separate.
func (d *dotReader) ends(s *ast.EdgeStmt, in *subgraph) [][]int {
	ends := [][]int{d.vertex(s.From, in)}
	for e := s.To; e != nil && d.err == nil; e = e.To {
		if n, ok := e.Vertex.(*ast.Node); ok && n.ID == comma && e.To != nil {
			e = e.To
			ends[len(ends)-1] = append(ends[len(ends)-1], d.vertex(e.Vertex, in)...)
		} else {
			ends = append(ends, d.vertex(e.Vertex, in))
		}
	}
	return ends
}

func (d *dotReader) chain(s *ast.EdgeStmt, in *subgraph) {
	ends, own := d.ends(s, in), unquoteAttrs(s.Attrs)
	if len(ends) == 1 { // a list of nodes, as in a, b [color=red]
		d.describe(ends[0], own)
		return
	}
	all := d.merge(in.inForce.link, own)
	for i, heads := range ends[1:] {
		for _, from := range ends[i] {
			for _, to := range heads {
				if d.link(from, to, all, own); !d.expand(1) {
					return
				}
			}
		}
	}
}

// link adds a link with all its attributes. A strict graph has no repeats: there a
// second mention adds its own attributes to the first.
func (d *dotReader) link(from, to int, all attrs, own []attr) {
	if d.strict != nil {
		pair := d.graph.pair(from, to)
		if i, repeat := d.strict[pair]; repeat {
			d.graph.links[i].attrs = d.merge(d.graph.links[i].attrs, own)
			return
		}
		d.strict[pair] = len(d.graph.links)
	}
	d.fail(d.graph.addLink(from, to, all))
}
