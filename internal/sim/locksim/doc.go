// Package locksim runs the nodes of package lock in rounds, from a seed.
//
// It takes and gives the types of package meshsim, and keeps to its rule: in a
// round a node may send each neighbour one frame, which is acted on in the next.
// Further frames wait their turn. A round stands for [lock.DefaultRound].
//
// A frame may be lost, which stands for a send whose retries all failed. Frames
// are never duplicated or reordered. In a [Run], nodes and readings stay as they
// began; a [Network] can be changed.
//
//rules:class simulated
package locksim
