// Package store is the state machine behind etcd's API: keys with a revision
// history, transactions, leases, alarms, users, and the cursors that watches are made
// of. It is pure, and it is replicated like any user's machine.
//
// # Shape
//
// Each put or deletion makes one immutable version, a single allocation that
// holds no pointer. Three indexes share the versions:
//
//	live     by key   the present version of each key that exists
//	dead     by key   the tombstone of each key that was deleted lately
//	history  by age   every change not yet swept away, and what it replaced
//
// A read of the present touches live alone, so tombstones and much-changed keys
// cost it nothing, and a put searches one tree. A read of an older revision
// starts from live and dead, and follows each key back through history. A
// watcher is a cursor into history.
//
// # Cost
//
// Every member applies a command, and does so again at each restart. So from cluster
// version 2 on, applying reads at most 1 KiB for the reply. Beyond that the result is an
// outline, and the member whose caller waits reads the rest from history: see [Reply] and
// [Hold]. Compares over ranges use bounds kept in the index. What those cannot settle is
// limited in cost.go. At version 1 a proposer gets the same by [Strip] and [View.Vet].
//
// # Maintenance
//
// The quota is part of the state, so all members refuse the same write. So is the
// tally of a [CorruptionCheck], in which members compare digests of their states.
//
// # Access control
//
// A view holds an [auth.State], and [View.Permit] says what each action needs of it. Apply
// asks that for every command, and a reader must ask it on the view that it reads. A command
// names its caller by an [As], or is a member's [Own] (access.go). A watcher has a caller
// too, and ends when that loses its right. Under PBFT, no one voter can compact or set the
// quota while authentication is on (motion.go).
//
// # Invariants
//
//   - Everything is a function of the commands and their log times, the pace of
//     compaction and of lease expiry included. A store that is restored from a
//     snapshot goes on exactly like the one that wrote it.
//   - A command that is refused changes nothing, except that one which does not
//     fit the quota raises an alarm, and that a motion is recorded. One that
//     changes keys raises the revision by one.
//   - For every revision from the floor on, history has all its changes.
//   - Each version that is kept is live, dead, or replaced by one change.
//   - Every live key's lease exists.
//
// # Left out
//
// The package knows no protobuf, and does not check requests against etcd's
// rules or limits; package etcdapi does.
//
//rules:class pure
package store
