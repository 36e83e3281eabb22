package store

import (
	"bytes"
	"cmp"
	"slices"
)

// sortSlack is how many keys beyond twice its limit a sorted range holds before it
// drops the losers. So its memory follows the limit, and not the span.
const sortSlack = 64

// Range reads keys.
func (v *View) Range(q *Range) (Result, error) {
	rev, refusal := v.resolve(q.Revision)
	if refusal != 0 {
		return Result{}, refusal
	}
	return v.read(q, rev), nil
}

// Page is Range for a caller that needs no Count, or knows it already.
func (v *View) Page(q *Range) (Result, error) {
	rev, refusal := v.resolve(q.Revision)
	if refusal != 0 {
		return Result{}, refusal
	}
	res, _ := v.collect(q, rev)
	res.Count = 0
	return res, nil
}

// resolve returns the revision that a request for rev reads.
func (v *View) resolve(rev int64) (int64, Error) {
	switch {
	case rev <= 0:
		return v.Revision(), 0
	case rev > v.Revision():
		return 0, ErrFutureRevision
	case rev < v.history.compacted:
		return 0, ErrCompacted
	}
	return rev, 0
}

func (v *View) read(q *Range, rev int64) Result {
	res, counted := v.collect(q, rev)
	if !counted {
		res.Count = v.count(q.Span, rev)
	}
	return res
}

// collect finds the keys that q asks for. If it had to see the whole span for
// that, it has counted it too.
func (v *View) collect(q *Range, rev int64) (res Result, counted bool) {
	res.Revision, counted = v.Revision(), true
	if q.CountOnly && !q.single() {
		return res, false
	}
	if q.Limit <= 0 && !q.single() && !q.Filtered() {
		// A long list that grew in steps would make several times its size in garbage.
		res.KVs = slices.Grow(res.KVs, int(v.count(q.Span, rev)))
	}
	for found := range v.scan(q.Span, rev) {
		res.Count++
		if kv := found.keyValue(); !q.CountOnly && q.admits(&kv) {
			res.KVs = append(res.KVs, kv)
		}
		if q.exceeded(res.KVs) && q.stopsEarly() {
			counted = false
			break
		}
		if q.Limit > 0 && int64(len(res.KVs)-v.limits.SortSlack)/2 > q.Limit {
			q.sort(res.KVs)
			res.KVs = res.KVs[:q.Limit+1]
		}
	}
	q.sort(res.KVs)
	if res.More = q.exceeded(res.KVs); res.More {
		res.KVs = res.KVs[:q.Limit]
	}
	if q.KeysOnly {
		q.stripValues(res.KVs)
	}
	return res, counted
}

func (q *Range) exceeded(kvs []KeyValue) bool { return q.Limit > 0 && int64(len(kvs)) > q.Limit }

// Filtered reports whether q leaves out keys by their revisions.
func (q *Range) Filtered() bool {
	return q.MinMod != 0 || q.MaxMod != 0 || q.MinCreate != 0 || q.MaxCreate != 0
}

// InKeyOrder reports whether q returns keys in the order that they are kept in.
func (q *Range) InKeyOrder() bool { return q.SortBy == FieldKey && q.Order != Descending }

// stopsEarly reports whether the first keys found are enough to fill the limit.
func (q *Range) stopsEarly() bool { return q.InKeyOrder() || q.Order == Unordered && !q.Filtered() }

func (q *Range) admits(kv *KeyValue) bool {
	between := func(n, least, most int64) bool { return n >= least && (most == 0 || n <= most) }
	return between(kv.ModRevision, q.MinMod, q.MaxMod) && between(kv.CreateRevision, q.MinCreate, q.MaxCreate)
}

// sort breaks ties by key, so that the result does not depend on the algorithm.
func (q *Range) sort(kvs []KeyValue) {
	if q.InKeyOrder() {
		return
	}
	slices.SortFunc(kvs, func(a, b KeyValue) int {
		c := q.SortBy.compare(&a, &b)
		if q.Order == Descending {
			c = -c
		}
		if c == 0 {
			return bytes.Compare(a.Key, b.Key)
		}
		return c
	})
}

// stripValues also hides the lease, as etcd does unless it sorted by value.
func (q *Range) stripValues(kvs []KeyValue) {
	for i := range kvs {
		kvs[i].Value = nil
		if q.SortBy != FieldValue {
			kvs[i].Lease = 0
		}
	}
}

func (f Field) compare(a, b *KeyValue) int {
	switch f {
	case FieldKey:
		return bytes.Compare(a.Key, b.Key)
	case FieldVersion:
		return cmp.Compare(a.Version, b.Version)
	case FieldCreateRevision:
		return cmp.Compare(a.CreateRevision, b.CreateRevision)
	case FieldModRevision:
		return cmp.Compare(a.ModRevision, b.ModRevision)
	case FieldValue:
		return bytes.Compare(a.Value, b.Value)
	case FieldLease:
		return cmp.Compare(a.Lease, b.Lease)
	}
	return 0
}
