// Package dataflow is one node of a gear network, as a pure process.
//
// A node keeps a queue of values for each key, and gears that wait for values here
// or at its neighbours. It hands the embedding program a [Run] when a gear has its
// inputs, and gets it back with the puts and setups that the gear asked for. A gear
// therefore never blocks: what does not fit in a queue waits here, with no worker.
//
//	queue.go, puts.go       bounded queues, and puts that wait for room
//	credit.go               push-back between nodes, key by key
//	task.go, claim.go       a waiting gear, and its part at each node with an input
//	types.go                which values an input takes
//	reserve.go, guest.go    taking inputs at several nodes at once
//	link.go, frames.go      streams that deliver once and in order
//	wiring.go               neighbours that come, go and restart
//	snapshot.go, record.go  Chandy and Lamport's snapshots (1985)
//	verdict.go, explain.go  what a snapshot shows
//
// # Invariants
//
//   - A node handles each message of a link as it arrives, whatever its queues
//     hold. Senders of values are held back by credit, so no marker, reservation or
//     other key ever waits behind a full queue.
//   - Values leave a queue from its head alone. A reservation locks the queue.
//   - A gear holds a reservation only while it asks a later node for the rest, all
//     of which was reported present.
//   - Every step that a node can take by itself is taken before its next event.
//   - Where a crash leaves it unknown whether a value was consumed, the value is
//     dropped. None is ever doubled.
//
// # Left out
//
// Nothing is stored. Neighbours are trusted to follow the protocol: malformed bytes
// are refused, but lies are not found out. Some competing gear always gets its
// inputs, but no one gear is promised a turn.
//
//rules:class pure
package dataflow
