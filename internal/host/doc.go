// Package host runs a [process.Process] on real sockets, files and timers. It
// knows nothing of what the process does.
//
// One goroutine, the loop, owns the process. Callers, connections and lanes
// append events to a mailbox; the loop takes all that are there, handles each,
// flushes once and carries out the effects. The busier the node, the larger the
// batches, and the less each event costs.
//
//	callers ─────┐                    ┌─> lanes, a goroutine each ─> disk
//	connections ─┼─> mailbox ─> loop ─┼─> peers, two connections each
//	lanes ───────┘                    └─> Config.Output
//
// # Invariants
//
//   - The loop never waits for the network or the disk, so neither can delay a
//     timer.
//   - A job's result is never refused. Callers and peers wait for room, each
//     under a bound of their own, so callers cannot crowd out a heartbeat.
//   - Frames travel one way over a connection, from the node that dialled. They
//     are dropped, whole, when the peer is unreachable or too far behind.
//   - Urgent frames have a connection of their own, so no backlog delays them.
//   - Everything that a stranger can make a node hold is bounded: see limits.go.
//   - Accepted connections leave descriptors to the disk, and the disk waits for one
//     sooner than fail: see [netserve.Rank] and jobdisk.go.
//   - With Config.TLS, both ends prove a peer certificate in TLS 1.3. A message
//     then bears its sender's name, and an address that the certificate covers.
//     Each name has its own share of the connections, the addresses and every
//     turn of the loop, so one that floods only makes itself wait.
//
// # Left out
//
// Without TLS a sender's address is only what it claims. A certificate covers a
// host and not a port, and is checked only when a connection opens. Nothing is
// retransmitted: that is the process's job.
//
//rules:class free
package host
