// Package daemon is the life of "synod mesh run": a node of package mesh, its place in a
// topology, and the programs that feed it readings and take its results.
//
// No input or output can hold up the node or another output. It leaves out how a result
// is written, which is the command's affair.
//
//rules:class free
package daemon
