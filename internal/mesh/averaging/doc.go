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
// # Links
//
// A link with nothing to say carries one datagram each way in 16 rounds. After 18 rounds of silence a
// node asks for an answer in every round. It gives up when, at the loss measured on that link, a live
// neighbour would have missed every request less than once in a billion times. That takes 34 rounds in
// all on a clean link, about 50 at 30% loss, 91 on a link too new to judge, and 530 at most.
//
// With a key, each datagram ends in a MAC, and its route keeps it from being reflected or passed to a
// third node. Replays can delay a link's opening, but not prevent it. A node echoes one of the hellos
// that it has heard, drawn evenly, so recordings of k earlier sessions make it take about k + 1 times
// as long.
//
//rules:class pure
package averaging
