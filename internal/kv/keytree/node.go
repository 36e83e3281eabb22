package keytree

import (
	"bytes"
	"slices"
)

const (
	maxWidth = 64
	minWidth = maxWidth / 4
)

// A node is a leaf, whose keys are those of its items, or a branch, whose keys are its bounds.
type node[T any] struct {
	prefix []byte   // begins every key
	heads  []uint64 // one for each key

	children []*node[T]
	items    []T
	bounds   [][]byte // one between each two children

	size int // items in the leaves below
	mark *mark
	// extent is nil unless the node has been sifted since it last changed.
	extent *Extent

	// The prefix and the heads lie here if they fit, which saves a search two waits for main memory.
	prefixRoom [32]byte
	headRoom   [maxWidth + 1]uint64
}

func (n *node[T]) isLeaf() bool { return len(n.children) == 0 }
func (n *node[T]) width() int   { return len(n.items) + len(n.children) }

func sizeOf[T any](nodes []*node[T]) (size int) {
	for _, n := range nodes {
		size += n.size
	}
	return size
}

// own returns the node at a place for changing, after putting a copy there if it is shared.
func (t *Tree[T]) own(place **node[T]) *node[T] {
	if n := *place; n.mark != t.mark {
		c := &node[T]{size: n.size, mark: t.mark, children: slices.Clone(n.children), items: slices.Clone(n.items), bounds: slices.Clone(n.bounds)}
		c.prefix, c.heads = append(c.prefixRoom[:0], n.prefix...), append(c.headRoom[:0], n.heads...)
		*place = c
	} else if n.extent != nil {
		n.extent = nil
	}
	return *place
}

// split makes two of a parent's child i. If the key that overfilled it lies at its
// end, more such are likely, so the left one is kept as full as may be.
func (t *Tree[T]) split(parent *node[T], i int, key []byte) {
	n := parent.children[i]
	at := n.width() / 2
	if bytes.Compare(key, t.keyAt(n, len(n.heads)-1)) >= 0 {
		at = n.width() - minWidth
	}
	left, right := &node[T]{mark: t.mark}, &node[T]{mark: t.mark}
	var bound []byte
	if n.isLeaf() {
		left.items, right.items = slices.Clone(n.items[:at]), slices.Clone(n.items[at:])
		left.size, bound = at, shortestBetween(t.keyAt(n, at-1), t.keyAt(n, at))
	} else {
		left.children, right.children = slices.Clone(n.children[:at]), slices.Clone(n.children[at:])
		left.bounds, right.bounds = slices.Clone(n.bounds[:at-1]), slices.Clone(n.bounds[at:])
		left.size, bound = sizeOf(left.children), n.bounds[at-1]
	}
	right.size = n.size - left.size
	t.makeHeads(left)
	t.makeHeads(right)
	parent.children[i] = left
	parent.children, parent.bounds = insert(parent.children, i+1, right), insert(parent.bounds, i, bound)
	t.addHead(parent, i, bound)
}

// merge makes one of a parent's children i and i+1, and splits that if it is too wide.
func (t *Tree[T]) merge(parent *node[T], i int) {
	left, right := parent.children[i], parent.children[i+1]
	n := &node[T]{
		mark: t.mark, size: left.size + right.size,
		items: slices.Concat(left.items, right.items), children: slices.Concat(left.children, right.children),
	}
	if !n.isLeaf() {
		n.bounds = slices.Concat(left.bounds, parent.bounds[i:i+1], right.bounds)
	}
	t.makeHeads(n)
	parent.children[i] = n
	parent.children, parent.bounds, parent.heads = remove(parent.children, i+1), remove(parent.bounds, i), remove(parent.heads, i)
	if n.width() > maxWidth {
		t.split(parent, i, nil)
	}
}

// shortestBetween returns a key above low and at or below high. It is a copy, so
// that a bound does not keep a deleted item in memory.
func shortestBetween(low, high []byte) []byte {
	return bytes.Clone(high[:sharedLen(low, high)+1])
}

// insert gives a slice that must grow all the room that it can come to need. Growing in
// steps would save a few bytes for each key, and make hundreds of garbage.
func insert[E any](s []E, i int, e E) []E {
	if len(s) == cap(s) {
		s = append(make([]E, 0, maxWidth+1), s...)
	}
	return slices.Insert(s, i, e)
}

func remove[E any](s []E, i int) []E { return slices.Delete(s, i, i+1) }
