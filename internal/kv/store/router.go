package store

import (
	"maps"
	"slices"

	"github.com/synod/synod/internal/kv/auth"
)

// A Router reads each change once, on behalf of all the watchers of a member,
// and marks those that it concerns. So a watcher with nothing to hear costs
// nothing, and is not left behind by a compaction.
//
// A mark is a pair of revisions, not a list of events, so a watcher that does not
// read takes no more memory than one that does.
//
// Watchers are not replicated. The router and its streams belong to whoever
// serves the clients.
type Router struct {
	rev       int64 // every change up to here has left its marks
	compacted int64
	watchers  int
	auth      *auth.State // the latest that it has been shown, as far as rights go

	// A watcher of one key is filed under that key. A watcher of a range is
	// filed under the prefix that all its keys share, so only the prefixes of a
	// changed key need a look. At most 256 disjoint ranges share a prefix.
	keys, prefixes map[string][]*watcher
	// lengths lists, in order, the lengths that those prefixes have.
	lengths []prefixLength
}

type prefixLength struct{ length, watchers int }

// NewRouter returns a router with no streams. Advance it before creating a watcher.
func NewRouter() *Router {
	return &Router{compacted: -1, auth: auth.Initial(), keys: map[string][]*watcher{}, prefixes: map[string][]*watcher{}}
}

// Watchers returns the number of watchers that wait for changes.
func (r *Router) Watchers() int { return r.watchers }

// Advance reads the changes in h that are new to the router, and wakes the
// streams that they concern. A change of rights concerns all. An older history than the last does no harm.
func (r *Router) Advance(h History) {
	r.compacted = max(r.compacted, h.compacted)
	if h.auth.Epoch() > r.auth.Epoch() {
		r.auth = h.auth
		r.each(func(w *watcher) { w.stream.wake() })
	}
	switch {
	case h.rev <= r.rev || r.watchers == 0:
	case r.rev+1 < h.floor:
		// Some changes are gone unseen, as after a restore. Anyone may have
		// missed one.
		r.markAll(r.rev+1, h.rev)
	default:
		for serial := h.changes.endOf(r.rev); serial < h.changes.next; serial++ {
			r.route(h.changes.at(serial))
		}
	}
	r.rev = max(r.rev, h.rev)
}

func (r *Router) route(change version) {
	key, rev := change.key(), change.revision()
	for _, w := range r.keys[string(key)] {
		w.mark(rev, rev)
	}
	for _, p := range r.lengths {
		if p.length > len(key) {
			break
		}
		for _, w := range r.prefixes[string(key[:p.length])] {
			if w.contains(key) {
				w.mark(rev, rev)
			}
		}
	}
}

func (r *Router) markAll(from, to int64) { r.each(func(w *watcher) { w.mark(from, to) }) }

func (r *Router) each(visit func(*watcher)) {
	for _, index := range []map[string][]*watcher{r.keys, r.prefixes} {
		for _, name := range slices.Sorted(maps.Keys(index)) {
			for _, w := range index[name] {
				visit(w)
			}
		}
	}
}

// placeOf returns where the watchers of span are filed.
func (r *Router) placeOf(span Span) (index map[string][]*watcher, name string) {
	if span.single() {
		return r.keys, string(span.Key)
	}
	n := 0
	for !span.unbounded() && n < min(len(span.Key), len(span.End)) && span.Key[n] == span.End[n] {
		n++
	}
	return r.prefixes, string(span.Key[:n])
}

func (r *Router) add(w *watcher) {
	index, name := r.placeOf(w.Span)
	w.position = len(index[name])
	index[name] = append(index[name], w)
	r.tally(w, name, +1)
}

func (r *Router) remove(w *watcher) {
	index, name := r.placeOf(w.Span)
	list := index[name]
	last := len(list) - 1
	list[w.position], list[last].position = list[last], w.position
	list[last] = nil
	if index[name] = list[:last]; last == 0 {
		delete(index, name)
	}
	r.tally(w, name, -1)
}

func (r *Router) tally(w *watcher, name string, delta int) {
	r.watchers += delta
	if w.single() {
		return
	}
	i, found := slices.BinarySearchFunc(r.lengths, len(name), func(p prefixLength, n int) int { return p.length - n })
	if !found {
		r.lengths = slices.Insert(r.lengths, i, prefixLength{length: len(name)})
	}
	if r.lengths[i].watchers += delta; r.lengths[i].watchers == 0 {
		r.lengths = slices.Delete(r.lengths, i, i+1)
	}
}
