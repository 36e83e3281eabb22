package store

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"
)

// A model is the store written the slow and obvious way: a whole copy of the keys
// for every revision.
type model struct {
	states    []map[string]KeyValue // by revision
	events    [][]KeyValue          // by revision
	compacted int64
	now       time.Duration
	leases    map[int64]lease
	changed   bool // by the request in hand
}

func newModel() *model {
	return &model{
		states: []map[string]KeyValue{{}, {}}, events: make([][]KeyValue, 2), compacted: -1,
		leases: map[int64]lease{},
	}
}

func (m *model) rev() int64 { return int64(len(m.states) - 1) }

func inSpan(s Span, key string) bool {
	if len(s.End) == 0 {
		return key == string(s.Key)
	}
	return key >= string(s.Key) && (string(s.End) == "\x00" || key < string(s.End))
}

func (m *model) keys(s Span, rev int64) (kvs []KeyValue) {
	for _, key := range slices.Sorted(maps.Keys(m.states[rev])) {
		if inSpan(s, key) {
			kvs = append(kvs, m.states[rev][key])
		}
	}
	return kvs
}

func (m *model) change(kv KeyValue) {
	if !m.changed {
		m.states, m.events, m.changed = append(m.states, maps.Clone(m.states[m.rev()])), append(m.events, nil), true
	}
	kv.ModRevision = m.rev()
	if kv.Version == 1 {
		kv.CreateRevision = m.rev()
	}
	m.events[m.rev()] = append(m.events[m.rev()], kv)
	if m.states[m.rev()][string(kv.Key)] = kv; kv.Version == 0 {
		delete(m.states[m.rev()], string(kv.Key))
	}
}

func order(f Field, a, b KeyValue) int {
	return map[Field]int{
		FieldKey: bytes.Compare(a.Key, b.Key), FieldValue: bytes.Compare(a.Value, b.Value),
		FieldVersion: cmp.Compare(a.Version, b.Version), FieldLease: cmp.Compare(a.Lease, b.Lease),
		FieldCreateRevision: cmp.Compare(a.CreateRevision, b.CreateRevision),
		FieldModRevision:    cmp.Compare(a.ModRevision, b.ModRevision),
	}[f]
}

func (m *model) checkRevision(rev int64) error {
	if rev > m.rev() {
		return ErrFutureRevision
	} else if rev > 0 && rev < m.compacted {
		return ErrCompacted
	}
	return nil
}

func (m *model) read(q *Range) Result {
	kvs := m.keys(q.Span, cmp.Or(q.Revision, m.rev()))
	res := Result{Revision: m.rev(), Count: int64(len(kvs))}
	if q.CountOnly {
		return res
	}
	if q.Order == Unordered && q.MinMod|q.MaxMod|q.MinCreate|q.MaxCreate == 0 && q.Limit > 0 {
		kvs = kvs[:min(len(kvs), int(q.Limit)+1)]
	}
	kvs = slices.DeleteFunc(kvs, func(kv KeyValue) bool {
		return kv.ModRevision < q.MinMod || q.MaxMod != 0 && kv.ModRevision > q.MaxMod ||
			kv.CreateRevision < q.MinCreate || q.MaxCreate != 0 && kv.CreateRevision > q.MaxCreate
	})
	slices.SortStableFunc(kvs, func(a, b KeyValue) int {
		if q.Order == Descending {
			a, b = b, a
		}
		return order(q.SortBy, a, b)
	})
	if q.Limit > 0 && len(kvs) > int(q.Limit) {
		kvs, res.More = kvs[:q.Limit], true
	}
	for _, kv := range kvs {
		if q.KeysOnly {
			kv.Value = nil
		}
		if q.KeysOnly && q.SortBy != FieldValue {
			kv.Lease = 0
		}
		res.KVs = append(res.KVs, kv)
	}
	return res
}

func (m *model) holds(compares []Compare, rev int64) bool {
	for _, c := range compares {
		kvs := m.keys(c.Span, rev)
		if len(kvs) == 0 && c.Field == FieldValue {
			return false
		} else if len(kvs) == 0 {
			kvs = []KeyValue{{}}
		}
		for _, kv := range kvs {
			n := c.Number
			got := order(c.Field, kv, KeyValue{Value: c.Value, Version: n, Lease: n, CreateRevision: n, ModRevision: n})
			if c.Relation&map[int]Relation{-1: Less, 0: Equal, 1: Greater}[got] == 0 {
				return false
			}
		}
	}
	return true
}

func (m *model) check(op Op) error {
	switch op := op.(type) {
	case *Range:
		return m.checkRevision(op.Revision)
	case *Put:
		if _, ok := m.leases[op.Lease]; !ok && op.Lease != 0 {
			return ErrLeaseNotFound
		}
		if _, ok := m.states[m.rev()][string(op.Key)]; !ok && (op.IgnoreValue || op.IgnoreLease) {
			return ErrKeyNotFound
		}
	case *Txn:
		for _, inner := range op.Branch(m.holds(op.If, m.rev())) {
			if err := m.check(inner); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *model) run(op Op, start int64) (res Result) {
	switch op := op.(type) {
	case *Range:
		res = m.read(op)
	case *Put:
		old, existed := m.states[m.rev()][string(op.Key)]
		kv := KeyValue{Key: op.Key, Value: op.Value, Lease: op.Lease, Version: old.Version + 1, CreateRevision: old.CreateRevision}
		if existed && op.IgnoreValue {
			kv.Value = old.Value
		}
		if existed && op.IgnoreLease {
			kv.Lease = old.Lease
		}
		if m.change(kv); existed && op.PrevKV {
			res.KVs = []KeyValue{old}
		}
	case *Delete:
		for _, kv := range m.keys(op.Span, m.rev()) {
			m.change(KeyValue{Key: kv.Key})
			if res.Count++; op.PrevKV {
				res.KVs = append(res.KVs, kv)
			}
		}
	case *Txn:
		res.Succeeded = m.holds(op.If, start)
		for _, inner := range op.Branch(res.Succeeded) {
			res.Results = append(res.Results, m.run(inner, start))
		}
	}
	res.Revision = m.rev()
	return res
}

func (m *model) leaseKeys(id int64) (keys [][]byte) {
	for _, kv := range m.keys(everything, m.rev()) {
		if kv.Lease == id {
			keys = append(keys, kv.Key)
		}
	}
	return keys
}

func (m *model) revoke(id int64) {
	m.changed = false
	delete(m.leases, id)
	for _, key := range m.leaseKeys(id) {
		m.change(KeyValue{Key: key})
	}
}

func (m *model) leasesByDeadline() []lease {
	return slices.SortedFunc(maps.Values(m.leases), func(a, b lease) int {
		return cmp.Or(cmp.Compare(a.deadline, b.deadline), cmp.Compare(a.id, b.id))
	})
}

func (m *model) advance(now time.Duration) {
	m.now = now
	for _, l := range m.leasesByDeadline() {
		if l.deadline <= now {
			m.revoke(l.id)
		}
	}
}

func (m *model) start(id, ttl int64) Result {
	m.leases[id] = lease{id, ttl, m.now + time.Duration(ttl)*time.Second}
	return Result{Lease: id, TTL: ttl}
}

func (m *model) apply(req Request) (res Result, err error) {
	m.changed = false
	switch req := req.(type) {
	case Op:
		if err := m.check(req); err != nil {
			return res, err
		}
		res = m.run(req, m.rev())
	case *Compact:
		if req.Revision <= m.compacted {
			return res, ErrCompacted
		} else if req.Revision > m.rev() {
			return res, ErrFutureRevision
		}
		m.compacted = req.Revision
	case *Grant:
		if _, ok := m.leases[req.ID]; ok {
			return res, ErrLeaseExists
		}
		res = m.start(req.ID, max(req.TTL, 2))
	case *Revoke:
		if _, ok := m.leases[req.ID]; !ok {
			return res, ErrLeaseNotFound
		}
		m.revoke(req.ID)
	case *Renew:
		for _, id := range req.IDs {
			renewed := Result{Lease: id}
			if l, ok := m.leases[id]; ok {
				renewed = m.start(id, l.ttl)
			}
			res.Results = append(res.Results, renewed)
		}
	}
	res.Revision = m.rev()
	return res, nil
}

// watched returns what w must be told of revisions from and to, both included.
func (m *model) watched(w Watch, from, to int64) (events []Event) {
	for rev := from; rev <= to; rev++ {
		for _, kv := range m.events[rev] {
			if !inSpan(w.Span, string(kv.Key)) || w.NoPut && kv.Version > 0 || w.NoDelete && kv.Version == 0 {
				continue
			}
			e := Event{KV: kv}
			if w.PrevKV && kv.CreateRevision != rev {
				e.Prev = m.states[rev-1][string(kv.Key)]
			}
			events = append(events, e)
		}
	}
	return events
}
