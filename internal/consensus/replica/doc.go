// Package replica is one member of a cluster, as a pure process. It joins an
// engine, which orders batches, to a journal, a state machine and its callers.
//
// [Replica] only makes the parts and passes events to them: replica.go has the order of one turn,
// dispatch.go the part that each frame goes to, and boot.go the start. Each part is
// a type that owns its state. It is handed the core (core.go), and the parts that its fields name.
//
// One write goes through these:
//
//	proposals  callers' commands become a bundle in a sendQueue, which sends it to the leader
//	sequencer  the commands of a Pipeline are held back, so that they keep their order
//	splitter   a command that is too large for a batch becomes several proposals
//	batching   the leader joins bundles into a batch for the engine
//	horizon    the batch's log time leaves outages out
//	wal.Log    the engine's records go to the journal, a group at a time
//	outbox     its packets go to the network, once what they promise is durable
//	applier    decided batches are applied (package apply), and the callers answered
//
// The other parts:
//
//	reads      linearizable reads
//	snapshots  taking them; package transfer sends and fetches them
//	bootstrap  forming or joining a cluster while blank, perhaps from a saved state
//	placement  a start at another address than the directory records
//	admission  letting members in and out; reconfigurations and leadershipTransfers drive callers' changes
//	upgrading  raising the cluster version, by the rules of package upgrade
//	histories  noticing a fork of the log, with package lineage; quarantine keeps an unsound state apart
//	Inquiry    asking the machine whether it doubts this member, and keeping the grounds across restarts
//	losses     noticing that no quorum has its data; rivals, that a second cluster was formed
//
// Package durable stands before a machine that keeps its own state. Package crosscheck compares the
// machines' results, and package health says which peers are well. Package byzantine has signatures, suspects and
// overdue requests, and trust.go says when they are needed.
//
// Invariants:
//
//   - Nothing here depends on which engine runs.
//   - The process never waits. Disks and the state machine are reached through
//     jobs, so neither can delay a timer.
//   - Any disk error halts the member, except the want of room for a snapshot of its own. Nothing is retried.
//   - A member that may have lost a durable write takes a new incarnation.
//   - Every request is answered exactly once, unless the member halts first.
//
//rules:class pure
package replica
