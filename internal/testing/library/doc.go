// Package library tests package synod as a program meets it: nodes in one process,
// on real sockets and disks, through exported names alone. It has no code for other
// packages to use.
//
//rules:class free
package library
