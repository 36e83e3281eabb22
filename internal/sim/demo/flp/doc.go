// Package flp shows the result of Fischer, Lynch and Paterson, "Impossibility of
// Distributed Consensus with One Faulty Process" (1985), on Synod's own Paxos.
//
// The members are real replicas under the simulator's checkers. None fails, and no
// message is lost or altered. The scheduler only delays: what a leader says in
// phase 2 is kept from each acceptor until that has promised a later ballot. The
// acceptors cannot tell a slow leader from a dead one, so one of them soon starts
// that ballot, and the same befalls it. When the scheduler stops, they decide.
//
// # Left out
//
// The proof, which finds such a schedule for any deterministic protocol. This is
// one schedule for one protocol. Random timeouts do not defeat it, as it waits for
// them to fire.
//
//rules:class simulated
package flp
