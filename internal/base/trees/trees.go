// Package trees makes the B-trees of pure code, which take no locks.
//
//rules:class pure
package trees

import "github.com/tidwall/btree"

// New returns an empty tree in the order of less.
func New[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// By returns an empty tree in the order of a three-way comparison.
func By[T any](compare func(a, b T) int) *btree.BTreeG[T] {
	return New(func(a, b T) bool { return compare(a, b) < 0 })
}
