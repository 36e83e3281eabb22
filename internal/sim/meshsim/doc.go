// Package meshsim runs the averaging methods tree and flow in rounds, from a seed.
//
// In a round each node may send each neighbour one datagram, which is read in the
// next. The nodes are the processes that run on a real network, and the datagrams
// are their real bytes. [Run] does a whole run; a [Network] can be stepped, and
// changed between steps.
//
// Invariants:
//   - The same Config and the same calls give the same results, on any machine.
//   - The true means are worked out from the readings and links alone. No node
//     is told of a death or a cut.
//
// It leaves out clocks that drift apart, and loss that differs from link to link
// other than by a cut.
//
//rules:class simulated
package meshsim
