package keytree

import (
	"bytes"
	"cmp"
	"encoding/binary"
)

// headOf pads with zeros. So if two heads differ, their keys differ in the same way.
func headOf(rest []byte) uint64 {
	var head [8]byte
	copy(head[:], rest)
	return binary.BigEndian.Uint64(head[:])
}

func (t *Tree[T]) keyAt(n *node[T], i int) []byte {
	if n.isLeaf() {
		return t.keyOf(n.items[i])
	}
	return n.bounds[i]
}

// search returns how many of a node's keys are below key, and whether the next equals it.
func (t *Tree[T]) search(n *node[T], key []byte) (int, bool) {
	rest, within := bytes.CutPrefix(key, n.prefix)
	if !within {
		if bytes.Compare(key, n.prefix) < 0 {
			return 0, false
		}
		return len(n.heads), false
	}
	head, low, high := headOf(rest), 0, len(n.heads)
	for low < high {
		middle := (low + high) / 2
		order := cmp.Compare(n.heads[middle], head)
		if order == 0 {
			order = bytes.Compare(t.keyAt(n, middle), key)
		}
		switch {
		case order < 0:
			low = middle + 1
		case order > 0:
			high = middle
		default:
			return middle, true
		}
	}
	return low, false
}

// childFor returns the place of the only child that may hold key.
func (t *Tree[T]) childFor(n *node[T], key []byte) int {
	i, isBound := t.search(n, key)
	if isBound {
		return i + 1
	}
	return i
}

// addHead follows the insertion of a node's key i.
func (t *Tree[T]) addHead(n *node[T], i int, key []byte) {
	if rest, within := bytes.CutPrefix(key, n.prefix); within && len(n.heads) > 1 {
		n.heads = insert(n.heads, i, headOf(rest))
	} else {
		t.makeHeads(n)
	}
}

// makeHeads gives a node the longest prefix that it can have. It must have a key.
func (t *Tree[T]) makeHeads(n *node[T]) {
	count, first := len(n.items)+len(n.bounds), t.keyAt(n, 0)
	n.prefix = append(n.prefixRoom[:0], first[:sharedLen(first, t.keyAt(n, count-1))]...)
	n.heads = n.headRoom[:0]
	for i := range count {
		n.heads = append(n.heads, headOf(t.keyAt(n, i)[len(n.prefix):]))
	}
}

func sharedLen(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
