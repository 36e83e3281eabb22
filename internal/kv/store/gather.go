package store

import cluster "github.com/synod/synod/internal/base/version"

const (
	// maxResultBytes bounds the keys and values in one reply: a small transaction can
	// ask for the whole store many times.
	maxResultBytes = 256 << 20
	// maxInlineBytes bounds what applying a command reads for its reply, from cluster
	// version 2 on. It decides which results are outlines, so it never changes.
	maxInlineBytes = 1 << 10
)

// A gathering keeps account of the keys that a transaction reads for its result.
type gathering struct {
	// outlines says that reading stops when the room is used up, and leaves an outline.
	// Otherwise the result is then not wanted, and only its size still matters.
	outlines bool
	room     int
	spilled  bool // the room is used up
	size     int  // of the keys so far, by KeyValue.size
	least    int  // their bytes in the encoded result are no fewer
}

// gatherFor returns the gathering of a command whose result is of use up to room bytes.
func (v *View) gatherFor(room int) gathering {
	if v.clusterVersion >= cluster.V2 {
		return gathering{outlines: true, room: maxInlineBytes}
	}
	return gathering{room: room, spilled: room <= 0}
}

func (g *gathering) tooLarge() bool { return !g.outlines && g.size > maxResultBytes }

func (g *gathering) count(kv *KeyValue) {
	g.size += kv.size()
	g.least += len(kv.Key) + len(kv.Value)
	g.spilled = g.spilled || g.least > g.room || g.outlines && g.size > g.room
}

// add appends a version that a write has replaced.
func (g *gathering) add(kvs []KeyValue, old version) []KeyValue {
	kv := old.keyValue()
	if g.count(&kv); g.spilled {
		return nil
	}
	return append(kvs, kv)
}

// affords counts the whole span of q, as far as there is room, since a sort or a filter
// may go through all of it. It never affords the past, which can be a long way back.
func (g *gathering) affords(v *View, q *Range) bool {
	if g.spilled = g.spilled || q.Revision > 0; g.spilled {
		return false
	}
	g.size += v.sizeUpTo(q.Span, g.room-g.size)
	g.spilled = g.size > g.room
	return !g.spilled
}

// sizeUpTo adds up the present keys of a span, until they exceed most.
func (v *View) sizeUpTo(span Span, most int) (size int) {
	for found := range v.scan(span, v.Revision()) {
		kv := found.keyValue()
		if size += kv.size(); size > most {
			break
		}
	}
	return size
}

// read runs a range that is known not to be refused.
func (g *gathering) read(v *View, q *Range) (res Result) {
	rev, _ := v.resolve(q.Revision)
	if g.outlines && g.affords(v, q) {
		return v.read(q, rev)
	}
	if g.outlines || g.room <= 0 || g.tooLarge() {
		return Result{}
	}
	res = v.read(q, rev)
	for i := range res.KVs {
		g.count(&res.KVs[i])
	}
	if g.spilled {
		res.KVs = nil
	}
	return res
}
