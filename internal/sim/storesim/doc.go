// Package storesim is the simulator's workload for the store: clients that read,
// write, hold leases and watch on any member, and the checkers of what they see.
//
// The checkers share the store's request and result types, and none of its logic:
//
//	model.go, results.go  every answer against a naive store fed the agreed history
//	replies.go            replies read from history, and the size of results
//	work.go, space.go     the keys that a command visits, and the bytes that a store holds
//	registers.go          linearizability, from the clients' calls and returns
//	watchcheck.go         every watch guarantee, against the naive store's changes
//	leasecheck.go         when leases end, by the world's clocks
//	keepers.go            that a lease which is renewed does not end
//
// Leases are judged as they end. The rest is recorded, and judged when the run is
// over and the history is known.
//
// Clients call the replica and the watch streams directly, so gRPC and package
// etcdapi are left out. So are alarms, and sorted or filtered ranges.
//
//rules:class simulated
package storesim
