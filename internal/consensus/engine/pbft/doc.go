// Package pbft is Practical Byzantine Fault Tolerance, as an engine. Of n voters,
// f = (n-1)/3 may do anything at all.
//
// Section numbers such as §4.2 refer to Castro and Liskov, "Practical Byzantine
// Fault Tolerance" (OSDI 1999). Package message has what is signed and sent.
//
// The node is made of parts. Each owns its state, and knows only parts that come before
// it in this list. First comes what a replica holds (§4):
//
//	replicas.go      who they are, what they say of themselves, and sending to them
//	certificates.go  votes, certificates, and the proof of equivocation
//	log.go           the decided slots; logtime.go bounds the primary's clock
//	view.go          the present view, and its primary
//	messagelog.go    the undecided slots, between the watermarks
//	journal.go       what waits for the disk
//
// Then come the sub-protocols:
//
//	checkpoints.go   stable checkpoints, which move the watermarks (§4.3)
//	readmission.go   the vote for a voter that has lost its disk
//	timer.go         when a primary has to go (§4.5.2)
//	agreement.go     pre-prepare, prepare and commit (§4.2)
//	primary.go       proposing
//	viewchange.go    leaving a view, and beginning the next (§4.4)
//	complaints.go    the f+1 signatures on which all leave
//	catchup.go       decisions with their proofs, for laggards and observers
//	snapshots.go     state transfer
//	status.go        retransmission
//
// pbft.go puts them together, and recovery.go reads the journal back into them.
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
//     against f until it has entered the new era that its readmission begins. Before
//     that, the log that the others released may live on in one honest voter's
//     snapshot alone, which nobody can trust.
//
// # Ordering
//
// The primary signs a pre-prepare for each batch. Each backup checks every request's signature and the
// batch's time stamp, syncs it, and sends a prepare to all. With a quorum of those it syncs the proof
// and sends a commit. A quorum of commits decides the slot, and is the proof that laggards and
// observers are given. Every 16 slots the voters sign a checkpoint, which moves the window of 64 slots
// in which they vote.
//
// # Changing the view
//
// A node whose request is overdue sends it to every voter, and each then holds the primary to it. A
// voter complains if the primary is silent or has lied, if a request has waited two election timeouts,
// or if requests are late most of the time. A complaint binds nobody, so a voter that was cut off is
// not stranded. On f + 1 complaints all leave the view. Every backup checks the new view, and works out
// for itself what it must keep.
//
// A timeout doubles each time that it ends a view, up to 64 times its length, until nothing has been
// overdue for four election timeouts.
//
// A node that sent a forged message is ignored for an election timeout. A voter that signs two
// contradictory statements is not accepted as primary.
//
//rules:class pure
package pbft
