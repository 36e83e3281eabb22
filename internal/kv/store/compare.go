package store

import (
	"cmp"
	"iter"
	"slices"

	"github.com/synod/synod/internal/kv/keytree"
)

// measured lists the fields that the index can bound for a whole node of keys.
var measured = [len(keytree.Measures{})]Field{FieldVersion, FieldCreateRevision, FieldModRevision, FieldLease}

func measure(v version) keytree.Measures {
	kv := v.keyValue()
	return keytree.Measures{kv.Version, kv.CreateRevision, kv.ModRevision, kv.Lease}
}

// accepts takes the outcome of a three-way comparison.
func (r Relation) accepts(order int) bool { return r&(Less<<(order+1)) != 0 }

func (c *Compare) holdsFor(kv KeyValue) bool {
	operand := KeyValue{Value: c.Value, CreateRevision: c.Number, ModRevision: c.Number, Version: c.Number, Lease: c.Number}
	return c.Relation.accepts(c.Field.compare(&kv, &operand))
}

// indexed reports whether the least and the greatest number among some keys tell if
// c holds for them all. For "not equal" they do not, unless no key can be below the operand.
func (c *Compare) indexed() bool {
	return slices.Contains(measured[:], c.Field) && (c.Relation != Less|Greater || c.Field != FieldLease && c.Number <= 0)
}

// suspects yields keys of the span, among them all for which an indexed c fails.
func (v *View) suspects(c *Compare) iter.Seq[version] {
	i, end := slices.Index(measured[:], c.Field), c.End
	if c.unbounded() {
		end = nil
	}
	return v.live.Sift(c.Key, end, keytree.Sieve[version]{Measure: measure, Skips: func(e *keytree.Extent) bool {
		return c.Relation.accepts(cmp.Compare(e.Least[i], c.Number)) && c.Relation.accepts(cmp.Compare(e.Most[i], c.Number))
	}})
}

// holds evaluates a compare, or gives up once that has cost too much. An empty span is
// compared as one key whose numbers are all zero, and which has no value to stand in any relation.
func (t *transaction) holds(c *Compare) bool {
	v := t.view
	if c.single() {
		if found := v.get(c.Key, v.Revision()); found != nil {
			return c.holdsFor(found.keyValue())
		}
	}
	if c.single() || sizeOf(v.live, c.Span) == 0 {
		return c.Field != FieldValue && c.holdsFor(KeyValue{})
	}
	holds, compared := v.holdsOver(*c, t.sifts, t.cost.mostCompared-t.cost.compared)
	t.cost.compared += compared
	return holds
}

// holdsOver evaluates a compare over a range, and stops once it has counted more than most keys.
func (v *View) holdsOver(c Compare, sifts bool, most int64) (holds bool, compared int64) {
	keys, charge := within(v.live, c.Span), int64(1+len(c.Value)/operandPerKey)
	if sifts && c.indexed() {
		keys, charge = v.suspects(&c), 0
	}
	for found := range keys {
		if compared += charge; compared > most || !c.holdsFor(found.keyValue()) {
			return false, compared
		}
	}
	return true, compared
}
