// Package mqtt keeps a mesh node in touch with an MQTT 5 broker: it subscribes to
// some topics, and keeps the node's newest result on another.
//
// Invariants:
//   - The caller never waits for the broker. Only the newest result is held, so an
//     outage costs no memory and is followed by no stale results.
//   - No failure is final. Each new connection subscribes and publishes again.
//   - The result is retained only while the client lives. Its will removes it, so
//     that nobody takes a dead node's last word for the present.
//
// It leaves out MQTT 3, WebSockets, client certificates and lasting sessions.
//
//rules:class free
package mqtt
