// Package once makes the writes of an etcd client safe to retry, and retries them.
//
// When a connection breaks during a write, etcd's client cannot know whether the
// write ran. To send it again may run it twice, or report that a compare-and-swap
// failed when it is the first try that won. With [DialOptions], each Put, Delete,
// Txn, Compact, Grant and Revoke carries a tag. A Synod cluster runs a tag at most
// once, and answers every repeat with the first result. So the client tries one
// member after another until it has that result, or its context ends.
//
// Writes go to the leader, if it is among the client's endpoints. No other address
// is ever dialled. Reads, watches and keepalives are left as they are, and so is
// every call to a server that is not Synod.
//
// # Invariants
//
//   - Once an attempt may have run, every later attempt has the same tag, and no
//     error is returned on which etcd's client would start the write afresh.
//   - Safety rests on no clock of the client's. The cluster refuses a tag that is
//     old enough to have been forgotten.
//
// # Left out
//
// A tag does not outlive its call. A program that calls again after its context
// has ended, or after a crash, makes a new write.
//
// # Attempts
//
// A member that leads says so in its reply, and the client then sends it every write, which saves a
// hop. Until then it takes its endpoints in turn. The hint names no address, so the client dials only
// its own endpoints, with its own TLS settings. To follow changes of membership, set AutoSyncInterval.
// A PBFT observer gives no hint.
//
// An attempt that gets no answer is given up after four times what writes have been taking, and 500 ms
// at least. Each further attempt gets twice as long, up to 8 s, so a write must be able to cross the
// network in that time. An endpoint that failed is the last choice for 10 s.
//
// The options replace gRPC's service config, and have a lost member dialled again at least every 2 s.
//
// With clientv3.WithRequireLeader, a write fails with ErrNoLeader as it does without this package,
// unless an earlier attempt may have run.
//
// A client that has a user name logs in again if its token expires between two attempts, and the write
// keeps its tag. If the user's password is set between them, the write may fail with ErrOutcomeUnknown.
//
// Tagged writes use a gRPC service of their own, synod.Once. etcd, and any proxy that does not pass
// that service on, refuses them without running them. The client then sends plain writes, adds no
// retries, and asks again after 10 s. So a program can take the option before its cluster moves to
// Synod.
//
// At cluster version 1, a member of the first release does not recognise the retry of a write that may
// read more than 16 KiB, which then fails with ErrOutcomeUnknown.
//
// # Tags
//
// A tag has a random caller id, that caller's turn, which rises with each write, and a ticket with the
// cluster's id and a recent log time. A client that is writing fetches a ticket each minute.
//
// Each caller's latest turn and its result are part of the replicated state, for ten minutes of log
// time. A repeat gets that result, and an earlier turn is refused. A turn that is not remembered runs
// only within ten minutes of its ticket. So a copy that a frozen member held back cannot run after the
// first has been forgotten, and no client's clock matters.
package once
