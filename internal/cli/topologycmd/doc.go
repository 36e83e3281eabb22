// Package topologycmd is the command topology.
//
//rules:class free
package topologycmd
