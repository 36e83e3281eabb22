// Package chain is a ledger's data, whatever orders it: transactions, blocks,
// the rules that they obey, their storage, and proofs about them.
//
// Two kinds of Merkle tree, both as in RFC 6962, tie it together. A block's header
// holds the root of its transactions, and a [Head] stands for the root of all final
// headers. Block 0 holds no transactions; its root is the ledger's id, the hash of
// the [Charter].
//
//	transaction --> header --> head
//	         block's tree   ledger's tree
//
// Invariants:
//
//   - An author's transactions are numbered 1, 2, 3 with no gap, and are signed
//     along with the ledger's id. None can be replayed, here or on another ledger.
//   - Every encoding is canonical, and every field of an export or a proof is bound
//     by its head.
//   - Memory grows with the number of authors, and with the logarithm of the height.
//
// Nothing here says that a head is the true one. Whoever checks a proof must get
// the head from a source that they trust.
//
//rules:class pure
package chain
