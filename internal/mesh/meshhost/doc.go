// Package meshhost runs an averaging process on a real network: UDP for the tree
// and flow methods, and TCP and serial lines for the lock protocol. The loop, its
// mailbox and its timer are those of package host; only the network differs.
//
//	callers ─────┐                    ┌─> a queue and a goroutine for each neighbour
//	             ├─> mailbox ─> loop ─┤
//	neighbours ──┘                    └─> Config.Output
//
// # Invariants
//
//   - The loop never waits for the network. Each neighbour has its own queue and
//     goroutine, so one that is dead or slow delays nobody else.
//   - A frame that cannot leave in time is dropped and counted, never sent late.
//     Lock frames have no sequence number, so a late one would pass for news.
//   - No failure of a link is final. A name is looked up, and a serial device is
//     opened, again and again for as long as it is a neighbour's address.
//   - Everything that a stranger can make a node hold is bounded: see limits.go.
//
// # Left out
//
// Nothing is authenticated here. Datagrams are checked by the process, so that the
// simulator runs that code too, and lock frames have no room for a signature.
//
//rules:class free
package meshhost
