package etcdapi

import (
	"maps"

	"github.com/tidwall/btree"

	"github.com/synod/synod/internal/kv/store"
)

// A writeSet is what a list of operations may write.
type writeSet struct {
	puts    map[string]bool
	deletes btree.Map[string, string] // disjoint ranges, from start to end
}

// writesOf reports false if ops may put a key twice, or both put and delete it.
// It lets through what etcd does: a deletion "from this key on" clashes with
// nothing, nor does a nested deletion with a put in an earlier nested transaction.
func writesOf(ops []store.Op) (*writeSet, bool) {
	set := &writeSet{puts: map[string]bool{}}
	for _, op := range ops {
		if d, ok := op.(*store.Delete); ok && len(d.End) == 0 {
			set.addDelete(string(d.Key), string(d.Key)+"\x00")
		} else if ok {
			set.addDelete(string(d.Key), string(d.End))
		}
	}
	for _, op := range ops {
		if txn, ok := op.(*store.Txn); ok && !set.addNested(txn) {
			return nil, false
		}
	}
	for _, op := range ops {
		if p, ok := op.(*store.Put); ok && !set.addPut(string(p.Key)) {
			return nil, false
		}
	}
	return set, true
}

// addNested takes the union of the branches, since only one of them runs.
func (s *writeSet) addNested(txn *store.Txn) bool {
	then, thenOK := writesOf(txn.Then)
	other, otherOK := writesOf(txn.Else)
	if !thenOK || !otherOK {
		return false
	}
	maps.Copy(then.puts, other.puts)
	for key := range then.puts {
		if !s.addPut(key) {
			return false
		}
	}
	for _, branch := range []*writeSet{then, other} {
		for start, end := range branch.deletes.Scan {
			s.addDelete(start, end)
		}
	}
	return true
}

func (s *writeSet) addPut(key string) bool {
	_, end := s.deleteBefore(key)
	clash := s.puts[key] || key < end
	s.puts[key] = true
	return !clash
}

// deleteBefore returns the last range that starts at or before key. Its end is
// empty if there is none.
func (s *writeSet) deleteBefore(key string) (start, end string) {
	s.deletes.Descend(key, func(a, b string) bool { start, end = a, b; return false })
	return start, end
}

// addDelete merges a range with those that it touches.
func (s *writeSet) addDelete(start, end string) {
	if start >= end {
		return
	}
	for a, b := s.deleteBefore(end); b >= start; a, b = s.deleteBefore(end) {
		s.deletes.Delete(a)
		start, end = min(start, a), max(end, b)
	}
	s.deletes.Set(start, end)
}
