// Package lock averages a colour over a network by the protocol of S. Sapiña
// España's thesis (Universitat Politècnica de València, 2015), frame for frame.
//
// At random times a node locks its free neighbours, reads their values, and
// gives them all the mean. The sketch in firmware/ is the same protocol for an
// Arduino Uno, and docs/averaging.md describes both.
//
//	frame.go        the five frames
//	splitter.go     frames out of a stream of bytes
//	node.go         the process and its timers
//	initiator.go    an exchange, as the node that starts it sees it
//	participant.go  the same, as its neighbours see it
//	share.go        the arithmetic
//
// Invariants:
//
//   - A node is free, or leads one exchange, or is locked to one neighbour.
//   - Its value changes only at the end of an exchange that counted it.
//   - Unless Config.Original is set, no lock lasts for ever, and the network's
//     sum is kept for as long as each frame arrives, in order, within a round.
//
// The frames carry no exchange number, acknowledgement or signature. So a lost
// PUT changes the sum for good, and anyone who can reach a node can pose as its
// neighbour. Only starting values are averaged, and a node with a silent
// neighbour takes part in the exchanges of others but completes none of its own.
//
//rules:class pure
package lock
