// Package engine is the interface between a replica and a consensus protocol.
//
// Engines share one promise: a gapless sequence of final batches, the same on
// every member. Logs, quorums and changes of leader stay inside each engine,
// though Raft and Multi-Paxos share package leader.
// Files, sockets, sessions and snapshots stay outside, in the replica.
//
// Three rules hold for every engine, and the replica enforces them:
//
//   - Persist before send. A packet leaves only when every record appended
//     before it is durable, unless the engine marks it eager.
//   - Writes are acknowledged by number, so an acknowledgement cannot be taken
//     for a later record that replaced the one it was about.
//   - An engine does not keep batches. It hands one over in a record, and from
//     then on names it by that record's number, in packets and in decisions.
//     The replica finds the bytes, in memory or on disk.
//
// How three protocols fit:
//
//	              Raft              Multi-Paxos          PBFT
//	Status.Epoch  term              ballot               view
//	records       vote, entry       promise, accepted    pre-prepare, votes, proofs
//	eager         append            accept               nothing that is a vote
//	Barrier       heartbeat round   ballot confirmation  an ordered empty batch
//	EngineState   the entry's term  chain and last stop  hash chained over batches
//	Reconfigurer  joint consensus   stop entry           readmission only
//
//rules:class pure
package engine
