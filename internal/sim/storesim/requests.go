package storesim

import (
	"bytes"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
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

// A generator draws requests.
type generator struct {
	*client
	leases *leaseSet // which it puts keys under
}

// drawSpan returns one of the spans, or as often a plain key.
func (g *generator) drawSpan(spans []store.Span) store.Span {
	if g.oneIn(2) {
		return store.Span{Key: sim.Pick(g.Rand, plainKeys)}
	}
	return sim.Pick(g.Rand, spans)
}

// nearRevision returns a recent revision, or at times one that is yet to come.
func (g *generator) nearRevision() int64 {
	return max(1, g.revision+3-g.Rand.Int64N(4<<g.Rand.IntN(6)))
}

func (g *generator) drawPut(key []byte) *store.Put {
	put := &store.Put{Key: key, Value: g.newValue(), PrevKV: g.oneIn(3)}
	switch n := g.Rand.IntN(20); {
	case n < 8 && len(g.leases.holders) > 0:
		put.Lease = sim.Pick(g.Rand, g.leases.holders).id
	case n == 8:
		put.Lease = g.unique() // no such lease
	case n == 9:
		put.IgnoreLease = true
	case n == 10:
		put.IgnoreValue, put.Value = true, nil
	case n == 11: // too long to be read while it is applied
		put.Value = append(put.Value, make([]byte, 1200)...)
	}
	return put
}

func (g *generator) drawRange() *store.Range {
	q := &store.Range{Span: g.drawSpan(allSpans), KeysOnly: g.oneIn(8), CountOnly: g.oneIn(8)}
	if g.oneIn(4) {
		q.Limit = 1 + g.Rand.Int64N(3)
	}
	if g.oneIn(3) {
		q.Revision = g.nearRevision()
	}
	if g.oneIn(4) {
		q.SortBy = sim.Pick(g.Rand, []store.Field{store.FieldKey, store.FieldVersion, store.FieldCreateRevision, store.FieldModRevision, store.FieldValue})
		q.Order = sim.Pick(g.Rand, []store.Order{store.Unordered, store.Ascending, store.Descending})
	}
	for g.oneIn(5) {
		*sim.Pick(g.Rand, []*int64{&q.MinMod, &q.MaxMod, &q.MinCreate, &q.MaxCreate}) = g.nearRevision()
	}
	return q
}

// drawTxn returns a transaction that writes no key twice, as etcd's API demands.
func (g *generator) drawTxn() *store.Txn {
	unwritten := g.Rand.Perm(len(plainKeys))
	var draw func(depth int) *store.Txn
	branch := func(depth int) (ops []store.Op) {
		for range g.Rand.IntN(4) {
			n := g.Rand.IntN(6)
			switch {
			case n == 0 && depth < 2:
				ops = append(ops, draw(depth+1))
			case n <= 1 || len(unwritten) == 0:
				ops = append(ops, g.drawRange())
			case n == 2:
				ops = append(ops, &store.Delete{Span: store.Span{Key: plainKeys[unwritten[0]]}, PrevKV: g.oneIn(2)})
				unwritten = unwritten[1:]
			default:
				ops = append(ops, g.drawPut(plainKeys[unwritten[0]]))
				unwritten = unwritten[1:]
			}
		}
		return ops
	}
	draw = func(depth int) *store.Txn {
		txn := &store.Txn{Then: branch(depth), Else: branch(depth)}
		for range g.Rand.IntN(3) {
			txn.If = append(txn.If, g.drawCompare())
		}
		return txn
	}
	return draw(0)
}

func (g *generator) drawReadTxn() *store.Txn {
	txn := new(store.Txn)
	for range g.Rand.IntN(3) {
		txn.If = append(txn.If, g.drawCompare())
	}
	for range g.Rand.IntN(4) {
		branch := sim.Pick(g.Rand, []*[]store.Op{&txn.Then, &txn.Else})
		*branch = append(*branch, g.drawRange())
	}
	return txn
}

func (g *generator) drawCompare() store.Compare {
	c := store.Compare{
		Span:     g.drawSpan(plainSpans),
		Field:    sim.Pick(g.Rand, []store.Field{store.FieldVersion, store.FieldCreateRevision, store.FieldModRevision, store.FieldValue, store.FieldLease}),
		Relation: sim.Pick(g.Rand, []store.Relation{store.Less, store.Equal, store.Greater, store.Less | store.Greater}),
	}
	switch c.Field {
	case store.FieldVersion:
		c.Number = g.Rand.Int64N(4)
	case store.FieldCreateRevision, store.FieldModRevision:
		c.Number = g.nearRevision()
	case store.FieldValue:
		c.Value = g.newValue()
	case store.FieldLease:
		if g.oneIn(2) {
			c.Number = g.heldLease()
		}
	}
	return c
}

// heldLease returns a lease that some client holds, or zero if there is none.
func (g *generator) heldLease() int64 {
	if len(g.leases.holders) == 0 {
		return 0
	}
	return sim.Pick(g.Rand, g.leases.holders).id
}

func (g *generator) drawWatch() store.Watch {
	req := store.Watch{
		Span: g.drawSpan(allSpans), PrevKV: g.oneIn(2), ProgressNotify: g.oneIn(2), NoPut: g.oneIn(8), NoDelete: g.oneIn(8),
		FragmentBytes: sim.Pick(g.Rand, []int{0, 0, 1, 300}), JoinsFragments: g.oneIn(2),
	}
	switch g.Rand.IntN(4) {
	case 0, 1:
		req.Start = g.nearRevision()
	case 2:
		req.Start = g.revision + 1 + g.Rand.Int64N(40)
	}
	return req
}
