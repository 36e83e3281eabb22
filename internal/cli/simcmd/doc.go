// Package simcmd is the command sim.
//
//rules:class free
package simcmd
