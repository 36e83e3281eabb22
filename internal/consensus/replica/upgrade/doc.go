// Package upgrade decides when the cluster version may rise.
//
// Each node tells the members which versions it speaks, and whether it holds the
// present one. A member consents to the next version once every member has said so
// lately, and no other node that it hears from objects. A node of the first release
// announces nothing, and is known by that. With the consent of every member, the
// leader proposes the entry that raises the version.
//
// Where voters may lie, a consent is signed, and the entry carries them all. A traitor
// can thus hold the version, but cannot raise it past an honest voter.
//
// Invariants:
//
//   - A member that is down, holds the version or runs the older release keeps it
//     from rising.
//   - Consent goes stale, but safety does not rest on that. A node whose log has the
//     entry sends nothing more to the older release, which therefore never sees it.
//
//rules:class pure
package upgrade
