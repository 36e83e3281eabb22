// Package replica is one member of a cluster, as a pure process. It joins an
// engine, which orders batches, to a journal, a state machine and its callers.
//
// One write goes through these:
//
//	proposals.go   callers' commands become a bundle, in one of the queues of sendqueue.go
//	forwarding.go  it goes to the leader, again if need be
//	batching.go    the leader joins bundles into a batch for the engine
//	package wal    the engine's records go to the journal, a group at a time
//	outbox.go      its packets leave, once what they promise is durable
//	applying.go    decided batches are applied, and the callers answered
//
// These parts are packages. Each owns its state, and is handed the event loop (package loop)
// and the few things that it may touch:
//
//	datadir    the data directory: file names, the identity, the bootstrap record, seeds
//	transfer   sending and fetching snapshots
//	byzantine  signatures, suspects and overdue requests; trust.go says when they are needed
//	health     which peers are well
//	apply      the replicated state around the user's machine
//	lineage    comparing histories; histories.go does so on contact, and conflict.go acts if they differ
//	upgrade    when the cluster version may rise; upgrading.go raises it
//
// The rest:
//
//	replica.go     the order of the steps in one turn
//	relays.go      answering urgent commands at a member that lags
//	horizon.go     keeping outages out of log time
//	reads.go       linearizable reads
//	snapshots.go   taking snapshots
//	boot.go        starting; recovery.go reads the journal back
//	misplaced.go   a start at another address than the directory records
//	doubles.go     a copy of a directory that runs beside its original
//	rival.go       a second cluster, formed by mistake, yields to the first
//	bootstrap.go   forming a new cluster; admission.go lets members in and out
//	restored.go    forming one from a saved state; package offline recovers that from stopped members
//	changes.go     callers' changes of membership; leadership.go, of leader
//	replaced.go    keeping a copy of the undecided batches that a return costs
//
// Invariants:
//
//   - Nothing here depends on which engine runs.
//   - The process never waits. Disks and the state machine are reached through
//     jobs, so neither can delay a timer.
//   - Any disk error halts the member. Nothing is retried.
//   - A member that may have lost a durable write takes a new incarnation.
//   - Every request is answered exactly once, unless the member halts first.
//
//rules:class pure
package replica
