package web

import (
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

// A reader is a view of the store in which there are only the keys that one caller may read.
type reader struct {
	view   *store.View
	caller auth.Caller
}

func (r reader) may(action store.Action) bool { return r.view.Permit(r.caller, action) == nil }

// ranges splits a span into the reads that the store permits.
func (r reader) ranges(span store.Span) (permitted []*store.Range) {
	rights, err := r.view.Auth().Admit(r.caller, auth.NeedUser)
	if err != nil {
		return nil
	}
	for _, part := range rights.Within(span.For(auth.Read)) {
		if q := (&store.Range{Span: store.Span{Key: part.Key, End: part.End}}); r.may(q) {
			permitted = append(permitted, q)
		}
	}
	return permitted
}

func (r reader) count(span store.Span) (keys int64) {
	for _, q := range r.ranges(span) {
		q.CountOnly = true
		counted, _ := r.view.Range(q) // the present can always be read
		keys += counted.Count
	}
	return keys
}

// first returns up to limit keys.
func (r reader) first(span store.Span, limit int64) (kvs []store.KeyValue) {
	for _, q := range r.ranges(span) {
		if q.Limit = limit - int64(len(kvs)); q.Limit == 0 {
			break
		}
		page, _ := r.view.Page(q) // the present can always be read
		kvs = append(kvs, page.KVs...)
	}
	return kvs
}
