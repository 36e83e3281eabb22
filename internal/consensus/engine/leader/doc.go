// Package leader is what Raft and Multi-Paxos do alike to keep one useful leader.
//
//	election.go    when a node that has no leader campaigns
//	state.go       what a leader knows only while it leads, and when it sends heartbeats
//	peer.go        the health and progress of one other member
//	transfer.go    leadership transfer
//	readrounds.go  the rounds of heartbeats that confirm a read
//	disk.go        when a disk has hung, and when to save what is decided
//
// It sends nothing and writes nothing: it says what is due, and the engine acts.
// Logs, votes and commit rules differ between the protocols, and are left to them.
// Clocks affect only liveness.
//
// "Thesis" is Ongaro's "Consensus: Bridging Theory and Practice".
//
//rules:class pure
package leader
