// Package apply holds the replicated state of a replica: the user's state
// machine, and around it what makes each request run at most once.
//
// A member gathers its callers' commands into bundles, numbered within its
// session, and sends each until it sees it applied. The log may therefore hold
// a bundle twice, or late. The session table says which bundles have run.
//
// Invariants:
//
//   - A State is a function of the decided batches alone. Every limit in this
//     package is part of that function, so none can be configured.
//   - A member has one session. Opening the next ends it, and a bundle of an
//     ended session never runs.
//   - A bundle below its session's floor never runs. One at or above it has its
//     results kept, for a member that learns of it only from a snapshot.
//   - A command that comes in pieces runs whole or not at all. A session has the
//     pieces of one command at most, and they end with it.
//
//rules:class pure
package apply
