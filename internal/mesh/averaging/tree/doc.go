// Package tree averages exactly, over a spanning tree that repairs itself.
//
// The nodes elect a root, and each takes as its parent the neighbour from which it
// first heard of that root (election.go). Each reports to its parent the totals of
// its subtree. When the root's totals are whole it makes them the answer, which
// spreads over every link (counting.go).
//
// Invariants:
//   - No count to infinity. A node's depth is fixed for as long as it is in one
//     tree, and its parent's is less, so there is no loop. A node with no such
//     parent left does not look further: it starts a new term, which replaces every
//     tree of an earlier one and has only live candidates.
//   - No answer misses a node. Each node adds to its totals the charges of its
//     sessions, which cancel in pairs. The sum is zero, but for a chance of 2^-64,
//     only if every neighbour of a node that was counted was counted too.
//   - No answer counts a node twice. That takes a change of parent, with the old
//     one not yet aware of it. A node changes only to a neighbour whose session is
//     in both of its reports, so the sum is zero only if that neighbour is counted
//     twice too, and so on towards the root, which counts itself once. (A
//     node that has restarted is another node.)
//   - A node is settled only if its parent is, and has confirmed that the answer
//     covers the present shape of its subtree. Otherwise it keeps its last answer.
//
// It leaves out any answer while the links never hold still for long enough to
// count them; package flow is for that. Nor does it shorten a tree that works.
//
//rules:class pure
package tree
