// Package paxos is Multi-Paxos, as an engine.
//
// Each slot is one instance of the algorithm in Lamport, "Paxos Made Simple".
// One prepare serves for all open slots. An acceptor takes slots in any order,
// any voter may lead whatever it holds, and a new leader proposes again what a
// quorum reports, with no-ops in the gaps.
//
// Each sub-protocol has a file:
//
//	prevote.go     who may start a ballot, and leader stickiness
//	prepare.go     phase 1: prepare and promise
//	takeover.go    a new leader settles the open slots, and then starts its chain
//	leader.go      heartbeats, check-quorum, and when a value is chosen
//	accept.go      phase 2, as the leader sees it
//	acceptor.go    the same, as an acceptor sees it
//	learning.go    asking a peer for values
//	reads.go       read barriers
//	membership.go  stop entries
//	catchup.go     snapshots and the release of the log
//	transfer.go    leadership transfer
//	recovery.go    what is journalled (see records.go), and how it is read back
//
// # Ballots
//
// A ballot is a plain number. An acceptor promises each number to one proposer
// only, so at most one gets through phase 1 with it. That does the work of the
// paper's disjoint sets of numbers, and needs no fixed list of proposers.
//
// # Eras
//
// The voters change by a stop entry (Lamport, Malkhi and Zhou, "Reconfiguring a
// State Machine"). The slots from one stop to the next are an era, which is a
// Paxos of its own with fixed voters. Whatever an era accepted beyond its stop is
// void, and the next era begins with a phase 1.
//
// # Chains
//
// Slots are chosen one by one, so a value can be chosen although the one that its
// leader proposed before it was lost. Its batch is applied like any other. But
// its time stamp and its membership rest on a past that did not happen, so they
// count only in a chain: an unbroken run of one ballot's values, from its start.
//
// # Invariants
//
//   - To accept a value raises the promise. Each slot keeps the ballot in which
//     it was accepted, apart from that promise.
//   - A node counts its own promise, and its own acceptance, only once that is
//     durable. It uses no ballot twice, even after a restart.
//   - A node promises and accepts only in the era after the last stop that it has
//     decided.
//   - A leader's decided slots hold what it proposed for them, if anything. It
//     steps down before it learns otherwise.
//   - Clocks affect only liveness. There are no leader leases.
//
// # Left out
//
// Fast and flexible quorums, and more than one leader at a time.
//
// # Taking over
//
//   - A voter that has heard no leader for an election timeout asks the others whether they have lost
//     theirs too. A member that was cut off therefore raises no ballot, and deposes nobody when it
//     returns.
//   - It syncs a new ballot, and sends one prepare for all the slots that it has not decided.
//   - Each acceptor syncs its promise, and reports what it has accepted for those slots, and in which
//     ballot. It promises each ballot to one proposer only. If it has decided more than the proposer,
//     the proposer learns those slots first.
//   - With a majority of promises the proposer leads. For each open slot it proposes the value with the
//     highest ballot, which it fetches if it lacks it, or else a no-op.
//   - When those are decided it starts its chain with an empty value, and then takes writes. It answers
//     reads once that value is decided.
//
// After a restart a member serves no log from before its newest snapshot. After a stop entry, the old
// voters stay until the new ones let them go, because they may be alone in knowing of the stop.
//
// An acceptor may have voted beyond a gap, or not have heard what was chosen. So, unlike in Raft, all
// of a leader's followers can need its snapshot at once. If that is withheld, they vote on the open
// slots without it, as far as OpenSlots above what they have decided, and within their own era. If
// they are a quorum by themselves, the leader steps down, and one of them takes over.
//
//rules:class pure
package paxos
