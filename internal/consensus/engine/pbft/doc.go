// Package pbft is Practical Byzantine Fault Tolerance, as an engine. Of n voters,
// f = (n-1)/3 may do anything at all.
//
// Section numbers such as §4.2 refer to Castro and Liskov, "Practical Byzantine
// Fault Tolerance" (OSDI 1999). Package message has what is signed and sent.
//
//	primary.go       proposing
//	agreement.go     pre-prepare, prepare and commit, over the slots of window.go
//	log.go           deciding in order; logtime.go bounds the primary's clock
//	checkpoints.go   stable checkpoints, which move the watermarks
//	complaints.go    when a primary has to go
//	viewchange.go    leaving a view; newview.go begins the next
//	status.go        who is there, and retransmission
//	catchup.go       decisions with their proofs, for laggards and observers
//	snapshots.go     state transfer, and the release of the log
//	readmission.go   a seat for a voter that has lost its disk
//	equivocation.go  proof of lying
//	recovery.go      reading the journal back; disk.go bounds what waits for it
//
// Invariants:
//
//   - Every vote is on disk before it leaves, the primary's pre-prepare too.
//   - A slot is decided only on a quorum's signed commits, in order, and in one
//     place. A node that is not a voter needs nothing else to follow safely.
//   - What a peer merely says of itself affects only liveness, unless f+1 say it.
//   - Each peer has a fixed share of memory, however much it sends.
//
// Where this differs from the paper:
//
//   - A quorum is ceil((n+f+1)/2), which is 2f+1 only when n = 3f+1.
//   - A node leaves a view only on f+1 signed complaints, and passes them on. So
//     all leave together, and no node is stranded in a view of its own.
//   - A frequent checkpoint certifies a hash chained over the entries, which is
//     cheap. Snapshots are rare, and f+1 equal digests certify one.
//   - Reads are ordered like writes. The paper's read-only optimisation lets a
//     faulty primary starve a client.
//   - The paper's replicas never lose their disks. Here one that does counts
//     against f until its readmission has begun a new era.
//
//rules:class pure
package pbft
