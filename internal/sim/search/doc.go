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
// is wiped or damaged only while a quorum of sound ones remains, and rot is one
// wrong bit. The exceptions are marked below, with what is then owed.
//
// # Chapters
//
// A workload's checkers expect one history. So the faults that fork it, or found a new cluster,
// each open a further chapter, once the first has passed all its checks. About one run in six has
// any, and only if its workload is [Restorable]. A [Sequel] then makes plain writes and reads.
//
//   - rollback: members restart on old copies of their directories. At times that is harmless, and
//     they must catch up or resync. Mostly the rest go on without acknowledged writes, and those who
//     hold them must notice. The sides are kept apart for as long as the manual asks, and a
//     PBFT member that package lineage cannot judge is wiped before it comes back.
//   - restore, recover: a cluster is founded with the first chapter's last backup or recovery, at
//     times twice over, while old members run on. It goes through the three phases too.
//
// # Aim
//
// A random time seldom falls in a state that lasts for milliseconds. So in half of the runs,
// some faults of any kind wait from their time on. One may wait for a member to enter a
// [cluster.State], such as an election, a joint change, a recovery or the fetching of a
// snapshot. Or it waits in a reserve, which is spent when the run takes a path for the first or
// second time. Such a fault has its number in the list like any other, and no run learns
// from another, so each replays and shrinks alone.
//
// # Limits
//
// Sizes of files, batches and windows are always small. Half of the runs also make some of the
// bounds on queues tight, and a third some on the replicated tables, so that the code beyond
// each bound runs. limits.go has the values. A run has one set of limits for all its members.
// The bounds that a format fixes keep their real values, as do the lifetime of a request id, the
// length of a lineage, and the cost at which the store refuses a command.
//
// # Faults
//
// A fault is a function in the file of its group, such as diskfaults.go, and a row of the
// table in faults.go. Most names say what happens. These need more:
//
//   - slow-links: each link carries 1 to 64 kB a second
//   - congestion: bulk writers offer more than the links carry, so that writes wait for seconds
//   - succession: one leader after another is cut off, early in its term
//   - rumour: the others are told, wrongly, that a member's process has ended
//   - replay: frames are kept across terms and restarts, lost ones too, and are delivered when their
//     receiver asks anew, as an old vote is to a candidate, or when it enters a [cluster.State]
//   - joint-partition: the old voters are cut off from the new while a membership is joint
//   - ambush: a member is struck just as it sends some kind of message, such as a vote
//   - disk-error: one operation of any kind fails, at any time, in a recovery or in the fetching of a snapshot
//   - lost-tail: a member is killed under load, and its journal is zeroed or cut off from a record that
//     is older than [cluster.LastMoment]. A sole member must refuse to start, and later gets the bytes back
//   - divergence: a bit flips in one member's state, where only a corruption check looks; no directory is
//     destroyed and no member changed until all agree again
//   - wiped-founder: a cluster outgrows its founders, who are then wiped, cut off and restarted
//   - stranger: a blank node asks to join under a member's name from another address, or under
//     another name from the address of a learner that has yet to start
//   - replace: a voter is lost for good, and another is added before, after or with its removal
//   - backup: a member is asked for a backup, which is kept for a restore
//   - recover: the offline recovery runs on copies of some members' disks, as if the rest were lost,
//     at times just as one of those acknowledges a write
//   - upgrade: members go back and forth between this release and the last, which is this code held to
//     cluster version 1
//   - lie: a PBFT voter equivocates, forges, withholds, floods, censors or otherwise misbehaves
//   - twins: a PBFT voter runs twice under its key, on each side of a shifting partition
//   - wipe-beside-traitor: a voter is wiped while the primary lies or runs twice. The two may be more
//     than f, and then only safety is owed until the wiped one has learnt of its readmission
//
// At most f voters turn traitor, and signatures are simulated by a keyed hash. A second cluster's
// answers are not judged, but its members must soon stop giving them, keep its files, and return to the first.
//
//rules:class simulated
package search
