// Package averaging is what the mesh methods share: readings and estimates, and
// links over datagrams that may be lost, repeated, reordered or forged.
//
// A [Node] is the process. It works in rounds, and sends each neighbour one
// datagram a round at most. It runs a [Method], for which it turns each link into
// a series of sessions. In a session each end posts its state, and the other
// receives the latest one: whole, once, and never after a newer one.
//
// Invariants:
//   - A session is a pair of nonces, one from each end. It begins only when a
//     datagram echoes a nonce that this node has never used in a session, so
//     both directions work and the datagram is no recording.
//   - Nothing but a new datagram of the session keeps it alive, and nothing but
//     silence, a newer session or [SetNeighbours] ends it.
//   - Time is counted in rounds that ran, so a node that was suspended does not
//     blame its neighbours for the silence.
//   - Arithmetic is on integers, and floating point is only for output. Results
//     are the same on every processor.
//
// It leaves out secrecy, the discovery of neighbours, and any defence against a
// node that holds the key and lies.
//
//rules:class pure
package averaging
