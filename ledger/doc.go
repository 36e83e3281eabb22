// Package ledger keeps an audit trail that can be proved later: that a record was
// there, and that history has not been rewritten since.
//
// A [Transaction] is a payload that its author has signed, under the next of that
// author's sequence numbers. [Start] runs one node of a ledger, and [Node.Append]
// returns a [Receipt] for each transaction once its block is final. Blocks are
// ordered by one of Synod's engines, or by proof of work, under which final means
// only probable.
//
// # What a proof proves
//
// A [Head] stands for the whole history up to a height. [Receipt.Verify] shows that
// a transaction is in the history of a head, [Extension.Verify] that one history
// begins with another, and [VerifyExport] that a file holds a history and that this
// obeys the rules. None needs a node, and each needs a head that you trust, which a
// proof's own is not. A [Trust] holds one, and checks every receipt up to it. Keep heads
// out of the operators' reach, and compare them with the other parties'.
//
// docs/ledger.md is the manual, and docs/limits.md has the limits.
//
// # Proof of work
//
//   - The chain with the most work wins, and of equals the first seen. Transactions of undone blocks
//     return to the pool.
//   - A block that comes early is harder than its parent, by up to a fifteenth. One that comes late is
//     up to 30% easier. Its time must be later than its parent's, and at most 15 s ahead of the
//     receiver's clock.
//   - A node may join at any time, with an --initial-cluster of itself and one that runs. It mines only
//     while it hears a neighbour that has no more work, so a node that is alone or behind makes no
//     chain of its own. One that is told to Join mines no first block until it hears that from all.
//
// The depth, the block interval and the difficulty make the ledger's id, with the token and the
// authors. A transaction is good only under the id that it was signed for. A new ledger draws its token
// at random once every founder has started, and an empty node learns it from any that runs. Nodes that
// are given the same token and settings are one ledger, and need no other node to begin.
//
// A program that carries blocks by itself uses NewForks: Offer fills the pool, Draft and Mine make a
// block, and Add takes one and returns a Change.
package ledger
