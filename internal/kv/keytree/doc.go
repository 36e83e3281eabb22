// Package keytree is the store's index: a B+ tree of items, in the order of their
// keys, that can be copied in constant time.
//
// The store's items are large and lie all over the heap, so a general-purpose tree
// waits for main memory at every comparison. Here each node keeps the prefix that its
// keys share, and for each key the next eight bytes, as a number: its head.
//
//	prefix  /registry/pods/
//	heads   "default/"   "kube-sys"   "kube-sys"   "test/web"
//	items       |            |            |            |
//
// A search compares heads, which lie side by side, and reads a key only on a tie.
// See Graefe, Modern B-Tree Techniques (2011), on poor man's normalized keys.
//
// # Invariants
//
//   - All leaves are at one depth. Every node but the root has from minWidth to
//     maxWidth items or children.
//   - Bound i of a branch is above every key in child i, and at or below every key
//     in child i+1.
//   - A tree changes only the nodes that it has made since it was last copied.
//
// # Left out
//
// There is no lock: any number of goroutines may read a tree that none changes or
// copies. Nothing goes through a tree backwards.
//
//rules:class pure
package keytree
