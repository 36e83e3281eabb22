// Package search looks for bugs by running a cluster under random faults.
//
// Everything about a run comes from its seed: the size of the cluster, its
// limits, the speed of its disks and network, which kinds of fault occur at all,
// and when. A run has three phases:
//
//  1. Faults come and go while clients work.
//  2. A bare majority is healed and the rest is broken. It must make progress.
//  3. Everything is healed. Every member must catch up, and all must agree.
//
// The faults are listed before the run begins, so a failure can be shrunk by
// running again with fewer of them.
//
// No fault is inflicted that the protocol does not claim to survive: a directory
// is wiped or rotted only while a quorum of sound ones remains, and rot is one
// wrong bit.
//
//rules:class simulated
package search
