package storesim

import (
	"bytes"
	"strconv"

	"github.com/synod/synod/internal/kv/store"
)

// There are few keys, so that requests collide. Those under r/ are the registers,
// which only useRegister writes.
var (
	plainKeys  = bytes.Fields([]byte("a a/1 a/2 a/3 b/1 b/2 b/3 c"))
	everything = store.Span{Key: []byte{0}, End: []byte{0}}
	plainSpans = []store.Span{between("a/", "a0"), between("b/", "b0"), between("a/2", "b/2"), between("a", "d")}
	allSpans   = append([]store.Span{everything, between("r/", "r0"), between("b/3", "\x00"), {Key: registerKeys[0]}}, plainSpans...)
)

func between(key, end string) store.Span { return store.Span{Key: []byte(key), End: []byte(end)} }

// drawSpan returns one of the spans, or as often a plain key.
func (w *workload) drawSpan(spans []store.Span) store.Span {
	if w.oneIn(2) {
		return store.Span{Key: pick(w.random, plainKeys)}
	}
	return pick(w.random, spans)
}

// newValue returns a value that no other put has.
func (w *workload) newValue() []byte { return strconv.AppendInt([]byte("v"), w.unique(), 10) }

// nearRevision returns a recent revision, or at times one that is yet to come.
func (w *workload) nearRevision() int64 {
	return max(1, w.revision+3-w.random.Int64N(4<<w.random.IntN(6)))
}

func (w *workload) drawPut(key []byte) *store.Put {
	put := &store.Put{Key: key, Value: w.newValue(), PrevKV: w.oneIn(3)}
	switch n := w.random.IntN(20); {
	case n < 8 && len(w.holders) > 0:
		put.Lease = pick(w.random, w.holders).id
	case n == 8:
		put.Lease = w.unique() // no such lease
	case n == 9:
		put.IgnoreLease = true
	case n == 10:
		put.IgnoreValue, put.Value = true, nil
	case n == 11: // too long to be read while it is applied
		put.Value = append(put.Value, make([]byte, 1200)...)
	}
	return put
}

func (w *workload) drawRange() *store.Range {
	q := &store.Range{Span: w.drawSpan(allSpans), KeysOnly: w.oneIn(8), CountOnly: w.oneIn(8)}
	if w.oneIn(4) {
		q.Limit = 1 + w.random.Int64N(3)
	}
	if w.oneIn(3) {
		q.Revision = w.nearRevision()
	}
	return q
}

// drawTxn returns a transaction that writes no key twice, as etcd's API demands.
func (w *workload) drawTxn() *store.Txn {
	unwritten := w.random.Perm(len(plainKeys))
	var draw func(depth int) *store.Txn
	branch := func(depth int) (ops []store.Op) {
		for range w.random.IntN(4) {
			n := w.random.IntN(6)
			switch {
			case n == 0 && depth < 2:
				ops = append(ops, draw(depth+1))
			case n <= 1 || len(unwritten) == 0:
				ops = append(ops, w.drawRange())
			case n == 2:
				ops = append(ops, &store.Delete{Span: store.Span{Key: plainKeys[unwritten[0]]}, PrevKV: w.oneIn(2)})
				unwritten = unwritten[1:]
			default:
				ops = append(ops, w.drawPut(plainKeys[unwritten[0]]))
				unwritten = unwritten[1:]
			}
		}
		return ops
	}
	draw = func(depth int) *store.Txn {
		txn := &store.Txn{Then: branch(depth), Else: branch(depth)}
		for range w.random.IntN(3) {
			txn.If = append(txn.If, w.drawCompare())
		}
		return txn
	}
	return draw(0)
}

func (w *workload) drawCompare() store.Compare {
	c := store.Compare{
		Span:     w.drawSpan(plainSpans),
		Field:    pick(w.random, []store.Field{store.FieldVersion, store.FieldCreateRevision, store.FieldModRevision, store.FieldValue, store.FieldLease}),
		Relation: pick(w.random, []store.Relation{store.Less, store.Equal, store.Greater, store.Less | store.Greater}),
	}
	switch c.Field {
	case store.FieldVersion:
		c.Number = w.random.Int64N(4)
	case store.FieldCreateRevision, store.FieldModRevision:
		c.Number = w.nearRevision()
	case store.FieldValue:
		c.Value = w.newValue()
	}
	return c
}
