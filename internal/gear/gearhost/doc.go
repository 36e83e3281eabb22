// Package gearhost runs a [dataflow.Node] on real sockets, timers and goroutines.
//
// Connections and their TLS are those of package host, but not its loop. A step of
// a gear costs less than waking a goroutine does, so the node is under a mutex, and
// whoever has an event takes the turn: a caller, the timer, host's loop with frames,
// or a worker whose gear has returned. That worker writes the gear's frames to the
// socket itself, and goes straight on to the next gear if there is one.
//
// The node's one port also answers [Inspect].
//
// # Invariants
//
//   - Nothing that waits, and no gear, runs under the mutex.
//   - Without TLS nothing goes beyond loopback, unless the caller says so.
//
//rules:class free
package gearhost
