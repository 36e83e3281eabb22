// Package study measures how fast a simulated mesh of any method finds its mean, from one
// seed or from many. It is what "synod sim mesh" runs.
//
//rules:class free
package study
