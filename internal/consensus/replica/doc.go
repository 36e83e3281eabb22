// Package replica is one member of a cluster, as a pure process. It joins an
// engine, which orders batches, to a journal, a state machine and its callers.
//
// One write goes through these files:
//
//	proposals.go  callers' commands become a bundle, in one of the queues of sendqueue.go
//	forwarding.go it goes to the leader, again if need be; patience.go says when
//	batching.go   the leader joins bundles into a batch for the engine
//	writes.go     the engine's records go to the journal, a group at a time
//	outbox.go     its packets leave, once what they promise is durable
//	applying.go   decided batches are applied, and the callers answered
//
// The rest:
//
//	relays.go     answering urgent commands at a member that lags
//	horizon.go    keeping outages out of log time
//	reads.go      linearizable reads
//	snapshots.go  taking snapshots; transfer.go sends and fetch.go fetches them
//	boot.go       recovery; identity.go and charter.go say whose directory this is
//	misplaced.go  a start at another address than the directory records
//	doubles.go    a copy of a directory that runs beside its original
//	rival.go      a second cluster, founded by mistake, yields to the first
//	founding.go   forming a new cluster; admission.go lets members in and out
//	seed.go       founding from a saved state; salvage.go gets one from a survivor
//	changes.go    callers' changes of membership; handover.go, of leader
//	upgrading.go  raising the cluster version
//	histories.go  comparing histories on contact; conflict.go, if they differ
//	replaced.go   keeping a copy of the undecided batches that a return costs
//	health.go     which peers are well, and how many more may fail
//	trust.go      what changes when members may lie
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
