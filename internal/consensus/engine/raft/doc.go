// Package raft is the Raft consensus protocol, as an engine.
//
// Section numbers such as §5.2 refer to Ongaro and Ousterhout, "In Search of an
// Understandable Consensus Algorithm" (extended version). "Thesis" is Ongaro's
// "Consensus: Bridging Theory and Practice".
//
// Each sub-protocol has a file:
//
//	election.go     pre-vote, vote, leader stickiness
//	leader.go       heartbeats, check-quorum, the commit rule
//	replication.go  pipelined appends and backtracking, as the leader sees them
//	follower.go     the same, as a follower sees them
//	reads.go        read barriers
//	membership.go   joint consensus, and its quorums
//	catchup.go      snapshots and the release of the log
//	transfer.go     leadership transfer
//	recovery.go     what is journalled (see records.go), and how it is read back
//
// Invariants, beyond those of the paper's figure 3:
//
//   - A node counts its own vote, and its own copy of an entry, only once that
//     is durable.
//   - What only a leader or a candidate knows is dropped at each change of role.
//   - The membership in force is always derived from the snapshot and the log
//     that follows it.
//   - Clocks affect only liveness. There are no leader leases.
//
// Where it departs from figure 2:
//
//   - A heartbeat is a message of its own, which names no previous entry.
//   - Refusals and replies to heartbeats do not wait for the disk, as they promise
//     nothing that a crash could take back.
//   - A vote that is refused in the candidate's own term gets no reply. Only grants count.
//   - An append that starts below the commit index is answered with that index, and
//     the leader goes on from there. What it would be checked against may be in a snapshot.
//
//rules:class pure
package raft
