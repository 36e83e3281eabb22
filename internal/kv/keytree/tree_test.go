package keytree

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

type entry struct {
	key   []byte
	value int
}

func keyOf(e entry) []byte { return e.key }

// A pair is a tree, and the map that it should be like.
type pair struct {
	*Tree[entry]
	model map[string]int
}

func newPair() pair { return pair{New(keyOf), map[string]int{}} }

// shapes make keys, given a number below some bound.
var shapes = map[string]func(n int) []byte{
	"scattered": func(n int) []byte { return fmt.Appendf(nil, "%x", uint64(n)*0x9e3779b97f4a7c15) },
	"paths": func(n int) []byte {
		return fmt.Appendf(nil, "/registry/%d/a-name-longer-than-a-head/%d/and-another-of-those/%d", n%3, n/3%40, n/120)
	},
	// These begin one another, the empty key included, and look like a head's padding.
	"zeros": func(n int) (key []byte) {
		for n++; n > 1; n /= 2 {
			key = append(key, byte(n%2*0xff))
		}
		return key
	},
}

func TestTreeIsLikeASortedMap(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			const keys = 12_000
			random, p := rand.New(rand.NewPCG(1, 2)), newPair()
			var copies []pair
			deepest := 0
			for _, percentSets := range []int{95, 50, 0, 80, 0} {
				for step := range 4 * keys {
					p.change(t, shape(random.IntN(keys)), step, random.IntN(100) < percentSets)
					if step%8000 == 0 {
						deepest = max(deepest, p.check(t, shape))
						other := pair{p.Copy(), maps.Clone(p.model)}
						if random.IntN(2) == 0 {
							p, other = other, p
						}
						copies = append(copies, other)
					}
				}
			}
			for _, key := range slices.Sorted(maps.Keys(p.model)) {
				p.change(t, []byte(key), 0, false)
			}
			if last := p.check(t, shape); deepest < 3 || last != 1 {
				t.Fatalf("the depth went to %d, and then to %d", deepest, last)
			}
			for _, old := range copies {
				old.check(t, shape)
			}
		})
	}
}

func TestKeysThatComeInOrderFillTheirLeaves(t *testing.T) {
	p, shape := newPair(), func(n int) []byte { return fmt.Appendf(nil, "%06d", n) }
	for n := range 20_000 {
		p.change(t, shape(n), n, true)
	}
	p.check(t, shape)
	if width := p.root.children[0].children[0].width(); width < maxWidth*3/4 {
		t.Fatalf("a leaf has %d items", width)
	}
}

func TestASearchSeldomReadsAKeyButTheOneItFinds(t *testing.T) {
	reads := 0
	tree := New(func(e entry) []byte { reads++; return e.key })
	name := func(n int) []byte { return append([]byte("/registry/pods/default/"), shapes["scattered"](n)...) }
	for n := range 10_000 {
		tree.Set(entry{key: name(n)})
	}
	reads = 0
	for n := range 20_000 {
		tree.Get(name(n))
	}
	if reads > 10_200 {
		t.Fatalf("%d keys were read to find 10,000", reads)
	}
}

func (p pair) change(t *testing.T, key []byte, value int, set bool) {
	want, had := p.model[string(key)]
	var old entry
	var found bool
	if set {
		old, found = p.Set(entry{key, value})
		p.model[string(key)] = value
	} else {
		old, found = p.Delete(key)
		delete(p.model, string(key))
	}
	if found != had || old.value != want {
		t.Fatalf("%q had %d, %v, and not %d, %v", key, old.value, found, want, had)
	}
}

// check returns the tree's depth.
func (p pair) check(t *testing.T, shape func(int) []byte) int {
	sorted := slices.Sorted(maps.Keys(p.model))
	same := func(e entry, key string) bool { return string(e.key) == key && e.value == p.model[key] }
	if p.Len() != len(sorted) || !slices.EqualFunc(slices.Collect(p.All), sorted, same) {
		t.Fatalf("the tree's %d items are not the map's %d", p.Len(), len(sorted))
	}
	for n := range 600 {
		key := shape(n * 19)
		key = key[:max(0, len(key)-n%4*n%7)]
		rank, want := slices.BinarySearch(sorted, string(key))
		if e, found := p.Get(key); found != want || found && !same(e, string(key)) || p.Rank(key) != rank {
			t.Fatalf("%q is %v at %d, and not %v at %d", key, found, p.Rank(key), want, rank)
		}
		var next []entry
		for e := range p.From(key) {
			if next = append(next, e); len(next) == 2*maxWidth {
				break
			}
		}
		if !slices.EqualFunc(next, sorted[rank:min(rank+2*maxWidth, len(sorted))], same) {
			t.Fatalf("the wrong items follow %q", key)
		}
	}
	return p.checkNode(t, p.root)
}

func (p pair) checkNode(t *testing.T, n *node[entry]) (depth int) {
	if n.width() > maxWidth || n != p.root && n.width() < minWidth || n.size != len(n.items)+sizeOf(n.children) ||
		len(n.heads) != len(n.items)+len(n.bounds) || len(n.bounds) != max(len(n.children)-1, 0) {
		t.Fatalf("a node has width %d, size %d, %d heads and %d bounds", n.width(), n.size, len(n.heads), len(n.bounds))
	}
	for i, head := range n.heads {
		if rest, ok := bytes.CutPrefix(p.keyAt(n, i), n.prefix); !ok || headOf(rest) != head {
			t.Fatalf("%q has the prefix %q and the head %x", p.keyAt(n, i), n.prefix, head)
		}
	}
	for i, child := range n.children {
		below := p.checkNode(t, child)
		if i > 0 && below != depth {
			t.Fatal("the leaves are at different depths")
		}
		depth = below
	}
	return depth + 1
}
