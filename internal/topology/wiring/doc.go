// Package wiring is the topology manager's state machine: which node has which name,
// and whom it is wired to.
//
// A [Plan] is either static, a fixed list of names and labelled edges, or a k-ary tree
// that grows. A node is known by a token of its own choosing, and holds one place.
//
// # Invariants
//
//   - A token keeps its name for as long as it holds its place, and no two places
//     have one name.
//   - A static topology starts once all its nodes are present together, and stays started
//     until none is.
//   - A tree is complete: the parent of place i is place (i-1)/k, and there are no gaps.
//     The node in the last place moves into one that is given up, so that no more
//     than one node moves, and that a leaf.
//   - The plan changes only while no place is held.
//
// # Left out
//
// The machine does not judge who is silent, as it would have to log every sign of
// life. Package manager does, and tells it.
//
//rules:class pure
package wiring
