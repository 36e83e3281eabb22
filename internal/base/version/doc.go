// Package version numbers what the members of a cluster have to agree on: the
// frames that they send, the commands that they apply and the snapshots that they
// exchange. It lets a release run beside the one before it.
//
// The cluster version is part of the replicated state. It begins at [V1], and an
// entry in the log raises it by one, once every member consents. It never falls.
// Package replica/upgrade decides when.
//
// # Adding something that an older release would not understand
//
// Gate it on the version, and never on whether it is recognised: an unknown command
// must stay harmless, or one bad writer could halt every member.
//
//   - A frame names the version that reads it, in process.Send. A peer that does not
//     speak that version never gets it, so such a frame is safe at any cluster version.
//   - A command is proposed only once the proposer has applied the version. A machine
//     learns the version as a machine.Versioned, and below it answers the command
//     exactly as the older release does, since a lying voter can propose anything.
//   - A snapshot is written as the version of its own slot requires. From [V2] on it
//     has tagged sections.
//   - A member's other files stay readable by the older release until its log holds
//     the entry that raises the version. Before that entry is written, the identity
//     file is rewritten in a form that the older release refuses.
//
// A release speaks its own version and the one before. It opens the files of all.
//
//rules:class pure
package version
