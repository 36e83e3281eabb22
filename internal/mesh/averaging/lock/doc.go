// Package lock averages a colour over a network by the protocol of S. Sapiña
// España's thesis (Universitat Politècnica de València, 2015), frame for frame.
//
// At random times a node locks its free neighbours, reads their values, and
// gives them all the mean. The sketch in firmware/ is the same protocol for an
// Arduino Uno, and docs/averaging.md describes both.
//
//	frame.go     the five frames, and how they are found in a stream of bytes
//	node.go      the process and its timers
//	exchange.go  an exchange, as the node that starts it and its neighbours see it
//	share.go     the arithmetic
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
// # The default and the original
//
// The thesis gives no timers, so those here are Synod's.
//
//   - The remainder of the division goes to members drawn at random, so that the sum is kept. The
//     original drops it.
//   - A lock whose PUT or NOT never comes ends after 10 rounds. In the original it lasts until the
//     holder's next one.
//   - A neighbour that answered OCU gets NOT. In the original it gets the PUT too.
//   - The threshold applies to the spread of the values. In the original it applies to the mean less
//     the node's own value.
//   - The longest pause is 32 rounds with one neighbour, 16 with two and 10⅔ with more. In the
//     original it is 16.
//
// Nodes more than two links apart may share a digit, which is how the simulator runs networks of more
// than ten.
//
//rules:class pure
package lock
