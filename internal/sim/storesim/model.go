package storesim

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/synod/synod/internal/kv/store"
)

// A model is a naive store. It forgets nothing, and looks at every key for every
// request.
type model struct {
	keys        []*modelKey     // in order
	changes     [][]store.Event // by revision
	compactions []compaction
	leases      []modelLease
	granted     []int64 // every lease id so far
	now         time.Duration
	expiryStep  int // the leases and keys after which a batch ends no more, unless zero
	modelAlarms
}

type modelKey struct {
	name     []byte
	versions []store.KeyValue // oldest first; a deletion has Version 0
}

// A compaction to one revision was made when the store was at another.
type compaction struct{ to, at int64 }

type modelLease struct {
	id, ttl  int64
	deadline time.Duration
}

// newModel returns a model at revision 1, which has no changes.
func newModel() *model { return &model{changes: make([][]store.Event, 2)} }

func (m *model) revision() int64 { return int64(len(m.changes) - 1) }

// compacted returns how far the store was compacted when it left a revision.
func (m *model) compacted(revision int64) int64 {
	to := int64(-1)
	for _, c := range m.compactions {
		if c.at <= revision {
			to = c.to
		}
	}
	return to
}

func (m *model) wasCompactedTo(revision int64) bool {
	return slices.ContainsFunc(m.compactions, func(c compaction) bool { return c.to == revision })
}

func covers(span store.Span, key []byte) bool {
	if len(span.End) == 0 {
		return bytes.Equal(key, span.Key)
	}
	return bytes.Compare(key, span.Key) >= 0 && (string(span.End) == "\x00" || bytes.Compare(key, span.End) < 0)
}

// at returns the keys that a span had at a revision.
func (m *model) at(span store.Span, revision int64) (kvs []store.KeyValue) {
	for _, k := range m.keys {
		if covers(span, k.name) {
			n := sort.Search(len(k.versions), func(i int) bool { return k.versions[i].ModRevision > revision })
			if n > 0 && k.versions[n-1].Version > 0 {
				kvs = append(kvs, k.versions[n-1])
			}
		}
	}
	return kvs
}

func (m *model) present(span store.Span) []store.KeyValue { return m.at(span, m.revision()) }

// record makes a change, in the present revision or the next.
func (m *model) record(kv, prev store.KeyValue) {
	i, found := slices.BinarySearchFunc(m.keys, kv.Key, func(k *modelKey, name []byte) int { return bytes.Compare(k.name, name) })
	if !found {
		m.keys = slices.Insert(m.keys, i, &modelKey{name: kv.Key})
	}
	m.keys[i].versions = append(m.keys[i].versions, kv)
	if kv.ModRevision > m.revision() {
		m.changes = append(m.changes, nil)
	}
	m.changes[kv.ModRevision] = append(m.changes[kv.ModRevision], store.Event{KV: kv, Prev: prev})
}

func (m *model) remove(old store.KeyValue, revision int64) {
	m.record(store.KeyValue{Key: old.Key, ModRevision: revision}, old)
}

// apply runs a request. A store may give a lease any id that is new, so the model
// is told which it chose.
func (m *model) apply(req store.Request, chosenID int64) (a answer) {
	if a.refusal = m.bar(req); a.refusal != nil {
		return a
	}
	switch req := req.(type) {
	case store.Op:
		before := m.revision()
		if a.refusal = m.admit(req); a.refusal == nil {
			a.Result = m.run(req, before)
		}
	case *store.Compact:
		a.refusal = m.compact(req.Revision)
	case *store.Grant:
		a = m.grant(req, chosenID)
	case *store.Renew:
		for _, id := range req.IDs {
			a.Results = append(a.Results, store.Result{Lease: id, TTL: m.renew(id)})
		}
	case *store.Revoke:
		if m.lease(req.ID) == nil {
			return answer{refusal: store.ErrLeaseNotFound}
		}
		m.endLease(req.ID)
	case *store.SetAlarm:
		a = m.setAlarm(req)
	default:
		m.maintain(req)
	}
	if a.refusal == nil {
		a.Revision = m.revision()
	}
	return a
}

func (m *model) compact(to int64) error {
	switch {
	case to <= m.compacted(m.revision()):
		return store.ErrCompacted
	case to > m.revision():
		return store.ErrFutureRevision
	}
	m.compactions = append(m.compactions, compaction{to: to, at: m.revision()})
	m.relieve()
	return nil
}

// refuse returns the first reason not to run op at all.
func (m *model) refuse(op store.Op) error {
	switch op := op.(type) {
	case *store.Range:
		if op.Revision > m.revision() {
			return store.ErrFutureRevision
		}
		if op.Revision > 0 && op.Revision < m.compacted(m.revision()) {
			return store.ErrCompacted
		}
	case *store.Put:
		if op.Lease != 0 && m.lease(op.Lease) == nil {
			return store.ErrLeaseNotFound
		}
		if (op.IgnoreValue || op.IgnoreLease) && m.present(store.Span{Key: op.Key}) == nil {
			return store.ErrKeyNotFound
		}
	case *store.Txn:
		ops, _ := m.choose(op, m.revision())
		for _, inner := range ops {
			if err := m.refuse(inner); err != nil {
				return err
			}
		}
	}
	return nil
}

// run runs part of a request that began at revision before. Its compares see that
// revision, and its changes make the next.
func (m *model) run(op store.Op, before int64) (res store.Result) {
	switch op := op.(type) {
	case *store.Range:
		res = m.read(op, m.revision())
	case *store.Put:
		if old := m.put(op, before+1); op.PrevKV {
			res.KVs = old
		}
	case *store.Delete:
		old := m.present(op.Span)
		for _, kv := range old {
			m.remove(kv, before+1)
		}
		if res.Count = int64(len(old)); op.PrevKV {
			res.KVs = old
		}
	case *store.Txn:
		var ops []store.Op
		ops, res.Succeeded = m.choose(op, before)
		for _, inner := range ops {
			res.Results = append(res.Results, m.run(inner, before))
		}
	}
	res.Revision = m.revision()
	return res
}

// read answers a range as a store at some revision would, were nothing compacted.
func (m *model) read(q *store.Range, revision int64) store.Result {
	kvs := m.at(q.Span, cmp.Or(q.Revision, revision))
	res := store.Result{Revision: revision, Count: int64(len(kvs))}
	if q.CountOnly {
		return res
	}
	kvs = arrange(q, kvs)
	if res.More = q.Limit > 0 && int64(len(kvs)) > q.Limit; res.More {
		kvs = kvs[:q.Limit]
	}
	for i := range kvs {
		if q.KeysOnly {
			kvs[i].Value = nil
		}
		if q.KeysOnly && q.SortBy != store.FieldValue {
			kvs[i].Lease = 0
		}
	}
	res.KVs = kvs
	return res
}

// arrange filters and sorts. Like etcd, if it is given neither a filter nor a direction, it sorts only the first keys.
func arrange(q *store.Range, kvs []store.KeyValue) []store.KeyValue {
	if q.MinMod|q.MaxMod|q.MinCreate|q.MaxCreate == 0 && q.Order == store.Unordered && q.Limit > 0 {
		kvs = kvs[:min(int64(len(kvs)), q.Limit+1)]
	}
	kvs = slices.DeleteFunc(kvs, func(kv store.KeyValue) bool {
		return kv.ModRevision < q.MinMod || q.MaxMod != 0 && kv.ModRevision > q.MaxMod ||
			kv.CreateRevision < q.MinCreate || q.MaxCreate != 0 && kv.CreateRevision > q.MaxCreate
	})
	slices.SortStableFunc(kvs, func(a, b store.KeyValue) int {
		if q.Order == store.Descending {
			a, b = b, a
		}
		switch q.SortBy {
		case store.FieldKey:
			return bytes.Compare(a.Key, b.Key)
		case store.FieldValue:
			return bytes.Compare(a.Value, b.Value)
		}
		return cmp.Compare(numberOf(q.SortBy, a), numberOf(q.SortBy, b))
	})
	return kvs
}

func (m *model) put(p *store.Put, revision int64) (old []store.KeyValue) {
	prev := store.KeyValue{}
	if old = m.present(store.Span{Key: p.Key}); old != nil {
		prev = old[0]
	}
	kv := store.KeyValue{
		Key: p.Key, Value: p.Value, Lease: p.Lease,
		CreateRevision: cmp.Or(prev.CreateRevision, revision), ModRevision: revision, Version: prev.Version + 1,
	}
	if p.IgnoreValue {
		kv.Value = prev.Value
	}
	if p.IgnoreLease {
		kv.Lease = prev.Lease
	}
	m.record(kv, prev)
	return old
}

func (m *model) choose(txn *store.Txn, revision int64) (ops []store.Op, succeeded bool) {
	for _, c := range txn.If {
		kvs := m.at(c.Span, revision)
		if kvs == nil && c.Field == store.FieldValue {
			return txn.Else, false
		}
		if kvs == nil {
			kvs = []store.KeyValue{{}}
		}
		if slices.ContainsFunc(kvs, func(kv store.KeyValue) bool { return !holds(c, kv) }) {
			return txn.Else, false
		}
	}
	return txn.Then, true
}

func numberOf(field store.Field, kv store.KeyValue) int64 {
	switch field {
	case store.FieldVersion:
		return kv.Version
	case store.FieldCreateRevision:
		return kv.CreateRevision
	case store.FieldModRevision:
		return kv.ModRevision
	}
	return kv.Lease
}

func holds(c store.Compare, kv store.KeyValue) bool {
	order := cmp.Compare(numberOf(c.Field, kv), c.Number)
	if c.Field == store.FieldValue {
		order = bytes.Compare(kv.Value, c.Value)
	}
	return c.Relation&[]store.Relation{store.Less, store.Equal, store.Greater}[order+1] != 0
}

func (m *model) lease(id int64) *modelLease {
	if i := slices.IndexFunc(m.leases, func(l modelLease) bool { return l.id == id }); i >= 0 {
		return &m.leases[i]
	}
	return nil
}

// grant relies on the clients, which never ask for an id twice.
func (m *model) grant(g *store.Grant, chosenID int64) answer {
	if err := m.claim(bytesPerLease); err != nil {
		return answer{refusal: err}
	}
	id := cmp.Or(g.ID, chosenID)
	if id == 0 || slices.Contains(m.granted, id) {
		return answer{refusal: store.ErrLeaseExists}
	}
	m.granted = append(m.granted, id)
	m.leases = append(m.leases, modelLease{id: id, ttl: g.TTL})
	return answer{Result: store.Result{Lease: id, TTL: m.renew(id)}}
}

func (m *model) renew(id int64) (ttl int64) {
	l := m.lease(id)
	if l == nil {
		return 0
	}
	l.deadline = m.now + time.Duration(l.ttl)*time.Second
	return l.ttl
}

func (m *model) endLease(id int64) (keys int) {
	m.leases = slices.DeleteFunc(m.leases, func(l modelLease) bool { return l.id == id })
	revision := m.revision() + 1
	for _, kv := range m.present(everything) {
		if kv.Lease == id {
			m.remove(kv, revision)
			keys++
		}
	}
	m.relieve()
	return keys
}

func (m *model) advance(now time.Duration) {
	m.now = now
	slices.SortFunc(m.leases, func(a, b modelLease) int {
		return cmp.Or(cmp.Compare(a.deadline, b.deadline), cmp.Compare(a.id, b.id))
	})
	for work := 0; len(m.leases) > 0 && m.leases[0].deadline <= now && !m.corrupt(); {
		if work += 1 + m.endLease(m.leases[0].id); m.expiryStep > 0 && work >= m.expiryStep {
			return
		}
	}
}
