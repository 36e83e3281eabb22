// Package durable lets a state machine keep its state across restarts, in a database of its own.
//
// Such a machine cannot be given the log again. Yet the replica's own state, its sessions and
// request ids, is only in the snapshot, and what it is at a later slot depends on the results of the
// commands between. So a [Keeper] records those results in a file. After a restart the log is replayed from
// the snapshot as ever, and up to the slot that the machine holds the Keeper answers in its place:
//
//	snapshot                  bookmark
//	   |---- results recalled ----|---- commands applied ---->
//
// The machine stores a bookmark with each batch (bookmark.go), which names a slot and the
// part of the file that leads there (results.go). A boot compares that with the directory:
//
//	the bookmark                                      the machine is
//	none                                              taken to be empty
//	of another cluster, or unreadable                 refused, and left as it is
//	void, or of another incarnation                   rebuilt
//	at the newest snapshot                            kept
//	follows an older snapshot                         rebuilt
//	names results that the directory lacks            left as it is: the directory is damaged, or an old copy
//	follows a snapshot that was never finished        rebuilt
//	follows the newest snapshot                       kept
//
// Invariants:
//
//   - Results are durable before the machine is given a bookmark that names them. They stay until
//     a later snapshot is durable, since a machine that does not sync may come back with any earlier bookmark.
//   - The bookmark is void from before the machine's state is replaced until that is complete,
//     so neither Restore nor Reset need be atomic.
//   - A machine is rebuilt only once there is a snapshot or a decided slot of its cluster to begin from.
//   - A result is recalled only for the very command, slot and log time that gave it.
//
// Snapshots still hold the whole state, for peers, for recovery, and to rebuild the machine from.
//
//rules:class pure
package durable
