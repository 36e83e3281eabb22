// Package maintenance is what a member does to the store unasked: it sets the quota,
// compacts the history, takes its part in corruption checks, keeps room on its disk, and logs the alarms.
//
// Each task is blocking code on a [calls.Member], so the server and the simulator run the same.
//
// # Invariants
//
//   - Every change goes through the log, like any other write. While authentication is
//     on it is a [store.Own], for which PBFT may want several voters to ask.
//   - No task needs its member to lead, or to be the only one at work, to be safe.
//   - A task returns soon after its context has ended.
//
//rules:class pure
package maintenance
