package keytree

import "iter"

// Measures are numbers that describe an item.
type Measures [4]int64

// An Extent has the least and the greatest of each measure, over some items.
type Extent struct{ Least, Most Measures }

func (e *Extent) include(other *Extent) {
	for i := range e.Least {
		e.Least[i], e.Most[i] = min(e.Least[i], other.Least[i]), max(e.Most[i], other.Most[i])
	}
}

// A Sieve says which items are of no interest, a node at a time.
type Sieve[T any] struct {
	// Measure must be the same function for a tree and all its copies.
	Measure func(T) Measures
	// Skips reports whether no item within an extent is wanted.
	Skips func(*Extent) bool
}

// Sift yields, in order, the items from one key up to but not including another, except
// for the whole nodes that the sieve skips. A nil key is no bound.
//
// A node keeps its extent until it changes, so each change is measured about once,
// however many calls follow. Of the trees that share nodes, only one at a time may sift.
// The others may be read meanwhile.
func (t *Tree[T]) Sift(from, to []byte, sieve Sieve[T]) iter.Seq[T] {
	return func(yield func(T) bool) { t.sift(t.root, from, to, sieve, yield) }
}

func (t *Tree[T]) sift(n *node[T], from, to []byte, sieve Sieve[T], yield func(T) bool) bool {
	switch {
	case n.size == 0, from == nil && to == nil && sieve.Skips(n.measure(sieve.Measure)):
		return true
	case n.isLeaf():
		return t.siftLeaf(n, from, to, yield)
	}
	last := len(n.children) - 1
	if to != nil {
		last = t.childFor(n, to)
	}
	for i := t.childFor(n, from); i <= last; i, from = i+1, nil {
		var end []byte
		if i == last {
			end = to
		}
		if !t.sift(n.children[i], from, end, sieve, yield) {
			return false
		}
	}
	return true
}

func (t *Tree[T]) siftLeaf(n *node[T], from, to []byte, yield func(T) bool) bool {
	end := len(n.items)
	if to != nil {
		end, _ = t.search(n, to)
	}
	for i, _ := t.search(n, from); i < end; i++ {
		if t.meter.Visit(); !yield(n.items[i]) {
			return false
		}
	}
	return true
}

// measure returns the extent of a node that is not empty.
func (n *node[T]) measure(of func(T) Measures) *Extent {
	if n.extent != nil {
		return n.extent
	}
	var all Extent
	for i := range n.width() {
		var part Extent
		if n.isLeaf() {
			part.Least = of(n.items[i])
			part.Most = part.Least
		} else {
			part = *n.children[i].measure(of)
		}
		if i == 0 {
			all = part
		}
		all.include(&part)
	}
	n.extent = &all
	return n.extent
}
