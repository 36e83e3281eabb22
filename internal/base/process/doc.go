// Package process is the contract between pure code and the worlds that run it.
//
// A [Process] takes events and appends effects. It has no goroutine, lock,
// channel, clock, socket, file, global random source or dependence on map
// order, so the same events in the same order give the same effects. Package
// host runs a process on real sockets, files and timers; package sim runs it on
// virtual ones, from a seed.
//
// Work that is slow or touches the disk is a [Job]: straight-line code that the
// world runs away from the process, and whose result comes back as an event.
//
// The network promises nothing. A frame may be lost, delayed, duplicated or
// overtaken, but it arrives whole or not at all.
//
//rules:class pure
package process
