package store

import (
	"iter"

	"github.com/synod/synod/internal/kv/keytree"
)

// within yields the versions that tree has for the keys in span.
func within(tree *keytree.Tree[version], span Span) iter.Seq[version] {
	return func(yield func(version) bool) {
		tree.From(span.Key)(func(v version) bool { return span.reaches(v.key()) && yield(v) })
	}
}

// present reports whether a reader of revision rev sees the live versions.
func (v *View) present(rev int64) bool { return rev >= v.Revision() && v.history.changes.hidden == 0 }

// get returns the version that key had at rev, or nil if it did not exist.
func (v *View) get(key []byte, rev int64) version {
	newest, ok := v.live.Get(key)
	if !ok && !v.present(rev) {
		newest, _ = v.dead.Get(key)
	}
	return v.history.changes.valueAt(newest, rev)
}

// scan yields, in key order, the versions that the keys in span had at rev.
func (v *View) scan(span Span, rev int64) iter.Seq[version] {
	return func(yield func(version) bool) {
		switch {
		case span.single():
			if found := v.get(span.Key, rev); found != nil {
				yield(found)
			}
		case v.present(rev):
			within(v.live, span)(yield)
		default:
			v.scanOld(span, rev, yield)
		}
	}
}

// scanOld merges the keys of live and dead, and takes each back to rev.
func (v *View) scanOld(span Span, rev int64, yield func(version) bool) {
	visit := func(newest version) bool {
		old := v.history.changes.valueAt(newest, rev)
		return old == nil || yield(old)
	}
	dead := backlog{tree: v.dead, span: span, step: v.limits.BacklogLen}
	for cur := range within(v.live, span) {
		for next := dead.peek(); next != nil && byKey(next, cur); next = dead.skip() {
			if !visit(next) {
				return
			}
		}
		if !visit(cur) {
			return
		}
	}
	for next := dead.peek(); next != nil && visit(next); {
		next = dead.skip()
	}
}

// backlogLen is how many versions a backlog takes from its tree at a time.
const backlogLen = 64

// A backlog gives out the versions in a span one by one.
type backlog struct {
	tree  *keytree.Tree[version]
	span  Span // what has not been taken
	step  int  // how many to take at a time
	taken []version
	ended bool
}

// peek returns the next version, or nil if there is none.
func (b *backlog) peek() version {
	if len(b.taken) == 0 && !b.ended {
		b.ended = true
		for v := range within(b.tree, b.span) {
			if len(b.taken) == b.step {
				b.span.Key, b.ended = v.key(), false
				break
			}
			b.taken = append(b.taken, v)
		}
	}
	if len(b.taken) == 0 {
		return nil
	}
	return b.taken[0]
}

// skip drops the version that peek gave, and peeks again.
func (b *backlog) skip() version {
	b.taken = b.taken[1:]
	return b.peek()
}

// sizeOf returns how many versions tree has in a span of more than one key.
func sizeOf(tree *keytree.Tree[version], span Span) int64 {
	end := tree.Len()
	if !span.unbounded() {
		end = tree.Rank(span.End)
	}
	return int64(max(0, end-tree.Rank(span.Key)))
}

// count returns how many keys a span of more than one key had at rev. It takes
// the present count and undoes the changes since, unless those outnumber the
// keys in the span.
func (v *View) count(span Span, rev int64) int64 {
	n := sizeOf(v.live, span)
	if v.present(rev) {
		return n
	}
	changes := &v.history.changes
	since := min(changes.endOf(rev), changes.next-changes.hidden)
	if int64(changes.next-since) > n+sizeOf(v.dead, span) {
		n = 0
		for range v.scan(span, rev) {
			n++
		}
		return n
	}
	for serial := since; serial < changes.next; serial++ {
		switch change := changes.at(serial); {
		case change.tombstone() && span.contains(change.key()):
			n++
		case change.creation() && span.contains(change.key()):
			n--
		}
	}
	return n
}
