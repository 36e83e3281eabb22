// Package dataflow is one node of a gear network, as a pure process.
//
// A node keeps a queue of values for each key, and gears that wait for values here
// or at its neighbours. It hands the embedding program a [Run] when a gear has its
// inputs, and gets it back with the puts and setups that the gear asked for. A gear
// therefore never blocks: what does not fit in a queue waits here, with no worker.
//
// A [Node] only routes events (node.go). The work is that of its parts, each
// of which has pointers to those that it may use, and none to the node:
//
//	queues       queue.go               bounded queues, and gears' claims on them
//	neighbours   wiring.go              links that come, go and restart
//	link         link.go                a stream that delivers once and in order, with flow control by key
//	scheduler    task.go, reserve.go    this node's gears, which take inputs at several nodes at once
//	guests       guest.go               the other end of that, for the neighbours' gears
//	putter       puts.go                puts, which wait for room or credit
//	snapshotter  snapshot.go            Chandy and Lamport's snapshots (1985)
//	recordings   record.go              what a snapshot holds of this node
//	termination  verdict.go             termination detection
//	reminders    remind.go, explain.go  why a gear waits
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
