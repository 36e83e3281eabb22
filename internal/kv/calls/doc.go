// Package calls decides the answers to clients' calls, whatever protocol they speak.
//
// The code blocks, as the handler of a call does, but only in the methods of a [Member], a [Hub] or a client's stream.
// Package member implements that with a node and goroutines, and the simulator with a
// replica and coroutines. So both run the same code.
//
//	call.go       writes: their tags, their form in the log, and the reading of their replies
//	identity.go   who a call is from: naming that in its commands, and checking its reads
//	logins.go     tokens: making them, telling whom they stand for, and keeping them alive
//	read.go       single keys, ranges and read-only transactions, and which of them need the barrier
//	pages.go      ranges that are read page by page, or as a stream
//	queue.go      waiting for a lock or an election, and withdrawing
//	election.go   proclaiming, resigning and observing
//	backup.go     which state a backup may hold
//	watch.go      the responses of a watch stream, and their order
//	keepalive.go  batching and answering the keep-alives of a stream
//
// Locks and elections are the same thing: the keys under "name/", one for each lease, in order
// of creation. The oldest holds the lock, or leads. Package concurrency of etcd's client keeps the same keys.
//
// A [Call] acts for its [Identity]. The store checks each of its commands, and the call
// checks each view before it reads. A call that waits or streams ends when its right does.
// A token is checked as a call or a watcher begins, so those outlast the expiry of a JWT.
//
// An error is the node's, a context's or one of this package's, or is wrapped in a [StoreError].
//
//rules:class pure
package calls
