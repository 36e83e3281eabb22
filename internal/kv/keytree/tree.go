package keytree

import "iter"

// A Tree holds at most one item for each key.
type Tree[T any] struct {
	root *node[T]
	// keyOf must always give the same bytes for an item.
	keyOf func(T) []byte
	mark  *mark // of the nodes that this tree alone has
	meter *Meter
}

// A mark is told from others by its address, so it cannot be empty.
type mark struct{ _ byte }

// New returns an empty tree.
func New[T any](keyOf func(T) []byte) *Tree[T] {
	return &Tree[T]{root: &node[T]{}, keyOf: keyOf, mark: new(mark)}
}

// Copy returns a tree with the same items. Each copies a shared node before changing it.
func (t *Tree[T]) Copy() *Tree[T] {
	t.mark = new(mark)
	return &Tree[T]{root: t.root, keyOf: t.keyOf, mark: new(mark)}
}

// Len returns the number of items.
func (t *Tree[T]) Len() int { return t.root.size }

// Get returns the item with a key.
func (t *Tree[T]) Get(key []byte) (item T, found bool) {
	t.meter.Visit()
	n := t.root
	for !n.isLeaf() {
		n = n.children[t.childFor(n, key)]
	}
	i, found := t.search(n, key)
	if found {
		item = n.items[i]
	}
	return item, found
}

// Rank returns the number of items whose keys are below key.
func (t *Tree[T]) Rank(key []byte) (rank int) {
	n := t.root
	for !n.isLeaf() {
		i := t.childFor(n, key)
		rank, n = rank+sizeOf(n.children[:i]), n.children[i]
	}
	i, _ := t.search(n, key)
	return rank + i
}

// All yields every item, in order. The tree must not change meanwhile.
func (t *Tree[T]) All(yield func(T) bool) { t.From(nil)(yield) }

// Runs is All, by leaves. The slices must not be changed.
func (t *Tree[T]) Runs(yield func([]T) bool) { t.ascend(t.root, nil, yield) }

// From is All, for the items whose keys are at or above key.
func (t *Tree[T]) From(key []byte) iter.Seq[T] {
	return func(yield func(T) bool) {
		t.ascend(t.root, key, func(run []T) bool {
			for _, item := range run {
				if t.meter.Visit(); !yield(item) {
					return false
				}
			}
			return true
		})
	}
}

func (t *Tree[T]) ascend(n *node[T], from []byte, yield func([]T) bool) bool {
	if n.isLeaf() {
		first, _ := t.search(n, from)
		return yield(n.items[first:])
	}
	for _, child := range n.children[t.childFor(n, from):] {
		if !t.ascend(child, from, yield) {
			return false
		}
		from = nil
	}
	return true
}

// Set adds an item, and returns the one with its key that it replaced.
func (t *Tree[T]) Set(item T) (old T, replaced bool) {
	key := t.keyOf(item)
	old, replaced = t.set(t.own(&t.root), key, item)
	if t.root.width() > maxWidth {
		t.root = &node[T]{mark: t.mark, size: t.root.size, children: []*node[T]{t.root}}
		t.split(t.root, 0, key)
	}
	return old, replaced
}

func (t *Tree[T]) set(n *node[T], key []byte, item T) (old T, replaced bool) {
	if n.isLeaf() {
		i, found := t.search(n, key)
		if found {
			old, n.items[i] = n.items[i], item
			return old, true
		}
		n.items, n.size = insert(n.items, i, item), n.size+1
		t.addHead(n, i, key)
		return old, false
	}
	i := t.childFor(n, key)
	child := t.own(&n.children[i])
	if old, replaced = t.set(child, key, item); !replaced {
		n.size++
	}
	if child.width() > maxWidth {
		t.split(n, i, key)
	}
	return old, replaced
}

// Delete removes the item with a key, and returns it.
func (t *Tree[T]) Delete(key []byte) (old T, found bool) {
	if old, found = t.Get(key); !found {
		return old, false
	}
	t.delete(t.own(&t.root), key)
	if len(t.root.children) == 1 {
		t.root = t.root.children[0]
	}
	return old, true
}

// delete is for a key that is there.
func (t *Tree[T]) delete(n *node[T], key []byte) {
	n.size--
	if n.isLeaf() {
		i, _ := t.search(n, key)
		n.items, n.heads = remove(n.items, i), remove(n.heads, i)
		return
	}
	i := t.childFor(n, key)
	child := t.own(&n.children[i])
	if t.delete(child, key); child.width() < minWidth {
		t.merge(n, max(i-1, 0))
	}
}
