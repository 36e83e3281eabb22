// Package manager names and wires the nodes of a topology. A [Server] keeps the
// assignments of package wiring in a Synod cluster of one member, and a [Client] is a
// node's end of the conversation.
//
// A node keeps one TCP connection to the manager, with a JSON object on each line. It
// opens with a handshake, and then sends an empty object at the pace that the manager
// sets. The manager answers each, and sends the node's whole view whenever that changes.
// A view replaces the last, so a node that reconnects has nothing to catch up on.
//
// # Invariants
//
//   - A node hears of an assignment only once it is on disk.
//   - Silence is counted in the manager's own heartbeats. So the time for which the manager
//     was down or paused is held against no node.
//   - A client keeps its name for life, and its last view while the manager is away.
//
// # Left out
//
// The manager is not replicated: while it is down nodes work on, but none can join
// and no tree is mended. Whoever may connect is trusted, so a token is no secret.
//
//rules:class free
package manager
