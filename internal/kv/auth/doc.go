// Package auth is the store's access control: users, roles, permissions and logins, by
// etcd's rules. A [State] is immutable. The store holds one, replaces it as commands are
// applied, and asks it what a [Caller] may do.
//
//	state.go       users and roles, and their limits
//	change.go      what an administrator can do to them
//	permission.go  permissions, and the sets of keys that they add up to
//	rights.go      callers, and what they may do
//	logins.go      who is logged in, until when, and through which nodes
//	token.go       tokens, and what is signed with them
//	codec.go       the bytes of all that, in commands and snapshots
//
// Package password does the slow work on passwords, and package tokens spells tokens for
// clients. Package calls says who a call is from, and [store.View.Permit] what it needs.
//
// # Tokens
//
// A token is a random seed. The state holds only the Ed25519 public key of that seed,
// with a user and an expiry in log time. So a token works on every member and across
// restarts, and yet no log, snapshot or backup holds one.
//
// A member that lags may know a token which has ended. So a [Caller] names its login, and is
// refused by any state that lacks it. A stream drops that once a barrier has confirmed the token.
//
// # Under PBFT
//
// Raft and Paxos trust their members, so there a command is from whom it says. A PBFT node
// may lie, and the machine knows for sure only which node proposed a command: its origin.
// So a node must prove its right to speak for a user:
//
//   - A [Login] is signed with a key that is derived from the password. The state holds
//     the public half, as the user's [Verifier].
//   - A node may act for a user only while it is a delegate of one of that user's logins.
//     It becomes one by a [Proof], which is signed with the token.
//   - Each signature names the cluster and the node, so no other can replay it.
//
// A compromised node can read all keys and hashes, as it holds a copy, and can guess at
// the passwords offline. It can act as a user who has sent it a password or a token, until
// that user's password changes, and as nobody else. It can refuse or lie to its own
// clients. While authentication is off it can do anything, such as add a user, so list the
// users after you turn it on, or found the cluster with it on.
//
// A certificate's name, or a JWT that was signed elsewhere, proves nothing to other nodes.
// Under PBFT it therefore gives reads alone.
//
// # Invariants
//
//   - While authentication is on, the user [Root] exists and has the role [Root].
//   - A user's generation is the revision at which its password was set. So no two users
//     share one, nor do two users that have had the same name.
//   - Every login is of a user's present generation. There is none while authentication is off.
//   - A user's roles exist, except that the role [Root] need not.
//   - A change that is refused gives no new state.
//
//rules:class pure
package auth
