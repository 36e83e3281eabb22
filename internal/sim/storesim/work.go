package storesim

import (
	"fmt"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
)

// What applying a command may visit, in keys and changes, from cluster version 2 on.
const (
	// freeVisits allows for going twice through 1 KiB of keys, or for a search of the history.
	freeVisits = 32
	// visitsPerOp is for each operation and compare, and visitsPerRemoval for each key that goes.
	visitsPerOp      = 10
	visitsPerRemoval = 4
	// indexedVisits is for a compare that the index can settle: two of its leaves.
	indexedVisits = 2 * 64
)

// checkWork holds the command that was just applied to what it wrote, or had to compare.
func (s *server) checkWork(cmd []byte, keysBefore int) {
	visits := s.meter.Visits
	if visits <= freeVisits || s.version < version.V2 {
		return
	}
	req, _ := store.Decode(cmd) // a malformed one may do nothing
	removed := max(keysBefore-s.Peek().Keys(), 0)
	s.checker.Count(PathCostlyCommand)
	if most := freeVisits + visitsPerRemoval*removed + s.visitsFor(req, removed); visits > most {
		s.checker.Violate(Cost, "a %T of %d bytes, which removed %d keys, made a member visit %d; it needs at most %d", req, len(cmd), removed, visits, most)
	}
}

// visitsFor allows for both branches of a transaction. A span had at most the keys that it has, and the removed.
func (s *server) visitsFor(req store.Request, removed int) int {
	visits := visitsPerOp
	txn, ok := req.(*store.Txn)
	if !ok {
		return visits
	}
	for _, c := range txn.If {
		res, _ := s.Peek().Range(&store.Range{Span: c.Span, CountOnly: true}) // the present is never refused
		keys := int(res.Count) + removed + len(txn.Then) + len(txn.Else)
		if c.Field != store.FieldValue && c.Relation != store.Less|store.Greater {
			keys = min(keys, indexedVisits)
		}
		visits += visitsPerOp + keys
	}
	for _, branch := range [][]store.Op{txn.Then, txn.Else} {
		for _, op := range branch {
			visits += s.visitsFor(op, removed)
		}
	}
	return visits
}

// A crowd is many keys under m/, which a few runs have. Beside it, a command that goes
// through more keys than it needs to stands out.
type crowd struct {
	generator
	size int
	// leased says that nearly all of it is under leases.
	leased bool
}

var crowdSpan = between("m/", "m0")

// maxCrowdPuts is about etcd's limit on the operations of one transaction.
const maxCrowdPuts = 125

func (c *crowd) draw() {
	if c.oneIn(10) {
		c.size = sim.Pick(c.Rand, []int{maxCrowdPuts, 2 * maxCrowdPuts, 2 * maxCrowdPuts})
		c.leased = c.oneIn(2)
	}
}

func crowdKey(i int) []byte { return fmt.Appendf(nil, "m/%03d", i) }

// drawOp refills a part of the crowd if view lacks much of it, and otherwise compares, reads or removes some.
func (c *crowd) drawOp(view *store.View) store.Op {
	if view.Keys() < c.size-maxCrowdPuts/2 {
		return c.drawFill()
	}
	if c.oneIn(3) {
		return c.drawSurvey(view)
	}
	span, compare := crowdSpan, c.drawCompare()
	if c.oneIn(2) {
		span.Key = crowdKey(c.Rand.IntN(c.size))
	}
	compare.Span = span
	switch n := c.Rand.IntN(16); {
	case n == 0:
		return &store.Delete{Span: span, PrevKV: c.oneIn(2)}
	case n < 6:
		return &store.Txn{Then: []store.Op{&store.Range{Span: span, Limit: c.Rand.Int64N(3)}, c.drawPut(span.Key)}}
	}
	return &store.Txn{If: []store.Compare{compare}, Then: []store.Op{c.drawPut(span.Key)}}
}

func (c *crowd) drawFill() *store.Txn {
	fill, first := new(store.Txn), maxCrowdPuts*c.Rand.IntN(c.size/maxCrowdPuts)
	for i := range maxCrowdPuts {
		put := &store.Put{Key: crowdKey(first + i)}
		if c.leased && !c.oneIn(maxCrowdPuts/2) {
			put.Lease = c.heldLease()
		}
		fill.Then = append(fill.Then, put)
	}
	return fill
}

// surveyCompares is how many compares a survey makes.
const surveyCompares = 24

// drawSurvey returns a transaction whose result tells how each of many compares went. Each is over a
// part of the crowd, with an operand at or beside what some key has, so that few keys may decide it.
func (c *crowd) drawSurvey(view *store.View) *store.Txn {
	res, _ := view.Range(&store.Range{Span: crowdSpan}) // the present is never refused
	survey := &store.Txn{Then: []store.Op{c.drawPut(sim.Pick(c.Rand, plainKeys))}}
	for range min(surveyCompares, len(res.KVs)) {
		compare, margin := c.drawCompare(), len(res.KVs)/3+1
		compare.Span = store.Span{Key: res.KVs[c.Rand.IntN(margin)].Key, End: res.KVs[len(res.KVs)-1-c.Rand.IntN(margin)].Key}
		if c.leased && c.oneIn(2) {
			compare.Field, compare.Value = store.FieldLease, nil
		}
		if compare.Number = 0; compare.Field != store.FieldValue && c.oneIn(2) {
			compare.Number = numberOf(compare.Field, sim.Pick(c.Rand, res.KVs)) + c.Rand.Int64N(3) - 1
		}
		survey.Then = append(survey.Then, &store.Txn{If: []store.Compare{compare}})
	}
	return survey
}
