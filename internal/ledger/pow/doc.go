// Package pow orders a ledger by proof of work, after Nakamoto's "Bitcoin: A
// Peer-to-Peer Electronic Cash System". It is no engine, as nothing that it orders
// is certain: a block is only called final once it is the charter's depth deep.
//
// A [Tree] is the fork choice: the blocks that are not yet final, the orphans and
// the pool. A [Node] is the process around one, which mines, gossips and saves. A
// [Bootstrap] comes before it, to name a ledger that was given no name.
//
// Invariants:
//
//   - The best chain is the one with the most work, and of equals the first seen.
//   - A final block is never undone. A node that is shown a chain with more work
//     which leaves one out halts with [ErrDeepFork].
//   - A block is reported final only once it, and the blocks above it, are on disk.
//   - A transaction leaves the pool only when the best chain uses its sequence
//     number, and returns if a reorganisation frees that.
//
// There are no rewards, fees or search for peers. The pool is not saved. Whoever has
// most of the hash power can keep transactions out, or halt the other nodes.
//
//rules:class pure
package pow
