// Package topology describes who is linked to whom. It reads networks drawn in DOT
// or GML, generates common shapes, and finds a network's parts, diameter and single
// points of failure.
//
// A [Graph] never changes, so goroutines may share it. Its nodes are numbered from 0
// in the order in which they first appear, and every result comes in a fixed order.
// [Graph.Links] keeps each edge as it was written, with its direction and attributes.
// All other methods see the network: two nodes are neighbours if any edge joins
// them, whichever way it points.
//
// What concerns only a drawing is left out: ports, the attributes of graphs and
// subgraphs, and the nested lists of GML. docs/topology.md describes the formats.
//
// # DOT
//
// A file holds one graph or digraph, and a syntax error gives its line. Attributes of graphs and
// subgraphs are ignored. Loops and repeated edges are listed as links, but make no further neighbours.
//
//   - a -- b -- c: a chain of two edges
//   - {a b} -- {c d}, or a, b -- c, d: four edges
//   - node [...], edge [...]: defaults for what appears later in the same subgraph
//   - subgraph s {...} a second time: the same subgraph, continued
//   - strict graph: a repeated edge adds its attributes to the first
//   - a, "a", <a>: one node; "a" + "b" is ab
//   - a:port:n: the node a
//   - //, /* */, #: comments
//
// Synod is stricter than Graphviz in one way. A bare word such as 10.0.0.1, 2b or node-1 must be
// quoted, since DOT would read it as several names and the network would gain nodes unnoticed.
//
// # GML
//
// A node's name is its label, or its id if it has none. Nodes that share a label are named label#id.
// Other keys become attributes, and nested lists such as graphics are skipped. Entities such as &amp;
// are decoded. An edge to an unknown id, or a repeated id, is an error with its line.
package topology
