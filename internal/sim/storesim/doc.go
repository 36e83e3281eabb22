// Package storesim is the simulator's workload for the store: clients that read,
// write, hold leases and watch on any member, and the checkers of what they see.
//
// The checkers share the store's request and result types, and none of its logic:
//
//	model.go, results.go  every answer against a naive store fed the agreed history
//	transactions.go       that a write runs once, however it is retried
//	lockcheck.go          locks, elections and their observers, against the naive store's changes
//	work.go, space.go     the keys that a command visits, and the bytes that a store holds
//	admission.go          which requests a gate serves, and in budgetcheck.go, which replies wait
//	alarms.go             the naive store's quota, alarms and tally of digests
//	maintenance.go        what automatic compaction takes, and that it happens; that a disk with room raises no alarm
//	divergence.go         that a store which differs is noticed, and no other is
//	suspicion.go          that a member in doubt serves nothing, with a majority against it or with none
//	requestids.go         that request ids of odd forms are kept apart
//	founding.go           that a wrong clock or a failing machine founds no unsound store
//	registers.go          linearizability, from the clients' calls and returns
//	watchcheck.go         every watch guarantee, against the naive store's changes
//	leasecheck.go         when leases end, by the world's clocks
//	keepalives.go         that each keep-alive is answered
//	sequel.go             what a backup holds, and a restored store begins with
//	keepers.go            that a lease which is renewed does not end
//
// Leases are judged as they end. The rest is recorded, and judged when the run is
// over and the history is known.
//
// Transactions, reads of one key or many (reads.go), locks, elections, keep-alives and watches are served by
// package calls, in tasks of a member (boot.go). Other clients call the replica directly. So gRPC and
// package etcdapi are left out. Clients raise and disarm alarms up to a limit that the seed
// draws (alarmists.go), but none raises CORRUPT.
//
// The seed draws every field of the store's limits (limits.go), of admission's and of maintenance's. No run
// reaches the bounds on a command's cost or a reply's size, which the store's own tests cross.
//
// Watchers resume after their last event or their last header (watches.go), or sit behind
// a proxy that merges them (proxy.go).
//
// # Users
//
// One seed in eight has another workload (access.go), in which an administrator changes users, roles and
// permissions (administrator.go) while users log in (users.go) and make every kind of call (visits.go).
// Under PBFT one node also makes up commands in their names (rogue.go). A referee (accesscheck.go) follows
// history with the naive store and a naive policy (rights.go). It judges a command at its place there, and
// a read or an event at the place that its member has reached. A token must hold at that place, or for a
// stream, a lock or a tagged write, when the call begins. Only a serializable read or a watch may be
// refused for how things stood before the last command that was acknowledged.
//
// Those runs leave out bcrypt, JWTs, maintenance and admission.
//
//rules:class simulated
package storesim
