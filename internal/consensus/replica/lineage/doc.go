// Package lineage tells whether one member's decided history is a prefix of another's.
//
// It always is, unless voters have forgotten what they voted for, as when a machine is
// rolled back to an old copy of its disk. The log can then fork: two quorums decide
// different batches for one slot, even in one term.
//
// A member sums up its history in a [Claim], which the one that is further on judges.
// No batch is hashed. A slot's log time adds up the nanoseconds between all the stamps
// so far, so with the engine's mark it is a fingerprint of the history up to there.
//
//   - From its newest snapshot on, the judge has the fingerprint of every slot.
//   - Behind that it has the snapshot's [Lineage], which is to a log what timelines are
//     to PostgreSQL's. It lists each leader's run of slots, and the last slot of each session.
//   - A member may hold an acknowledged batch without knowing that it was decided. So
//     claims name undecided slots too, and two values from one reign conflict.
//
// [Peers] keeps the verdicts, and lets one lapse when contact is lost.
//
// Invariants:
//
//   - Two prefixes of one history never conflict, whatever their lengths and snapshots.
//   - A Lineage is a function of the decided batches from cluster version 2 on.
//
// What it cannot tell:
//
//   - An undecided value that a later leader has replaced, from one that was never chosen.
//   - Anything about slots that are behind the judge's snapshot and before its lineage.
//   - Behind that snapshot, a fork at which no reign began, if every session that wrote to
//     the shorter branch went on writing to the longer.
//
//rules:class pure
package lineage
