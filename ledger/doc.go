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
// docs/ledger.md is the manual, and docs/guarantees.md has the limits.
package ledger
