// Package pki makes, loads and checks the certificates of a cluster.
//
// A certs directory holds ca.crt, and NAME.crt and NAME.key for each member and
// client. Where certificates are made it holds ca.key too. All are PEM.
//
// # Invariants
//
//   - A holder's name is its certificate's common name, unless a [Policy] says
//     that members share names.
//   - A peer certificate names at least one host, and is good for both ends of a
//     connection. A client's is neither, so a client cannot pose as a member.
//     Members that dial with certificates of their own give up the second half.
//   - None of that holds under a [Policy] that says Unproven, with which a member
//     counts as one that has no TLS in where it may listen and dial.
//   - A [Source] replaces an identity only by one that would pass at a start.
//   - No file is ever overwritten but those of [SelfSign], and a key is readable by its owner alone.
//   - What a [Keyring] answers does not depend on the time, so members that share
//     a CA agree on it, today and when they replay their logs.
//
// # Left out
//
// Revocation lists are read but not made, and keys are not encrypted.
//
//rules:class free
package pki
