// Package lineage tells whether one member's decided history is a prefix of another's.
//
// It always is, unless voters have forgotten what they voted for, as when a machine is
// rolled back to an old copy of its disk. The log can then fork: two quorums decide
// different batches for one slot, even in one term.
//
// A member sums up its history in a [Claim], which the one that is further on judges.
// No batch is hashed. A slot's log time adds up the nanoseconds between all the stamps
// so far, so with its EngineState it is a fingerprint of the history up to there. Where
// log time stands still, each leader stops it at a point of its own: see [engine.LogClock].
//
//   - From its newest snapshot on, the judge has the fingerprint of every slot.
//   - Behind that it has the snapshot's [Lineage], which is to a log what timelines are
//     to PostgreSQL's. It lists each leader's run of slots, and the last slot of each session.
//   - A member may hold an acknowledged batch without knowing that it was decided. So
//     claims name undecided slots too, and two values from one reign conflict. So does a value of
//     the present reign in a slot before that began, and one that a reign of its number took over
//     from an earlier leader, if the judge's history has another there.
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
//   - Under Paxos, an undecided value from its rival in a slot that the judge's log has let go,
//     if the member missed the start of that reign. It then installs a snapshot.
//   - Under Paxos, what two leaders with one ballot took over, until the second has had a value of its own decided.
//     Nor the undecided no-op of one from the other's value for that slot, once a later ballot leads.
//   - Anything about slots that are behind the judge's snapshot and before its lineage.
//   - Behind that snapshot, a fork at which no reign began, if every session that wrote to
//     the shorter branch went on writing to the longer.
//
// # What an operator may miss
//
//   - Members that were out of contact for less than six election timeouts notice a fork only at their
//     next comparison.
//   - At cluster version 1, members do not wait for the comparison, make none with the first release,
//     and see no further back than the newest snapshot of the one that is ahead.
//   - Behind the newest snapshot of the one that is ahead, a comparison reaches back 4,096 changes of
//     leader and 4,096 starts of members. There it also misses a fork with no election, as under PBFT
//     or when a leader is rolled back with its memory, if all the lost writes came through members that
//     kept running and went on writing to the other side.
//
//rules:class pure
package lineage
