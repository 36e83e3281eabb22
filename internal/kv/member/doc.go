// Package member is one running member of the store, whatever protocol its clients
// speak. It owns a [synod.Node], the [store.Store] that the node replicates, the
// watches on that store, and the maintenance that goes on unasked. A front end, such
// as package etcdapi, opens a [Session], turns bytes into its calls and words its answers.
// Several front ends may share one member.
//
// # Invariants
//
//   - The store is touched only under the node's lock, and only short reads run there.
//     The rest run on a frozen view.
//   - A member that began without data does not pass for an empty store (resync.go).
//   - A session reads and writes for the identity in a call's context ([WithIdentity]). A front
//     end gets that from an [Authenticator], and without it is anonymous.
//   - No password enters the log. It is hashed or checked by the member that it is sent to.
//   - Maintenance goes through the log like any other write, and never holds up Shutdown.
//   - An error is the node's, [ErrNoLeader] or about a password, or is wrapped in a [calls.StoreError].
//
// # Left out
//
// Which calls are served during a quarantine is for each front end to say: see [admission.Request].
//
//rules:class free
package member
