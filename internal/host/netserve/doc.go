// Package netserve has what every server needs between its listener and its protocol.
// [Accept] is the loop. A [Rank] keeps connections from taking the last file descriptors,
// a [Lobby] bounds those that have yet to identify themselves, and [Refusals] bounds
// what is logged about the ones that are turned away. With [ReadAhead] and a [Handoff],
// two protocols can share one port.
//
//rules:class free
package netserve
