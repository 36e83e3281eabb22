package calls

import (
	"cmp"
	"math"
	"slices"

	"github.com/synod/synod/internal/base/recent"
	"github.com/synod/synod/internal/kv/store"
)

const (
	maxCachedCounts    = 256
	maxCachedSpanBytes = 4096
)

// A Pager reads ranges, and remembers how many keys follow a page. Counting at an old
// revision costs a look at the changes since, and this way a client that pages through
// a range pays that once. A count at a fixed revision never goes stale.
type Pager struct {
	// Mutex guards the counts. Calls that run one at a time need none.
	Mutex  Locker
	counts recent.Map[countKey, int64]
}

type countKey struct {
	key, end string
	revision int64
}

// Range is [store.View.Range].
func (p *Pager) Range(view *store.View, q *store.Range) (res store.Result, err error) {
	paged := q.Limit > 0 && q.InKeyOrder() && !q.Filtered() && !q.CountOnly
	if count, known := p.recall(q.Span, q.Revision); paged && known {
		if res, err = view.Page(q); err == nil {
			res.Count = count
		}
	} else {
		res, err = view.Range(q)
	}
	if paged && res.More {
		p.remember(rest(q.Span, res.KVs), pinned(q, &res), res.Count-q.Limit)
	}
	return res, FromStore(err)
}

// rest returns the part of span that follows a page.
func rest(span store.Span, page []store.KeyValue) store.Span {
	return store.Span{Key: slices.Concat(page[len(page)-1].Key, []byte{0}), End: span.End}
}

// pinned returns the revision that q was answered at.
func pinned(q *store.Range, res *store.Result) int64 { return cmp.Or(max(q.Revision, 0), res.Revision) }

func (p *Pager) recall(span store.Span, revision int64) (count int64, ok bool) {
	if revision <= 0 {
		return 0, false
	}
	key := countKey{string(span.Key), string(span.End), revision}
	if p.Mutex != nil {
		p.Mutex.Lock()
		defer p.Mutex.Unlock()
	}
	return p.counts.Get(key)
}

func (p *Pager) remember(span store.Span, revision, count int64) {
	if len(span.Key)+len(span.End) > maxCachedSpanBytes {
		return
	}
	if p.Mutex != nil {
		p.Mutex.Lock()
		defer p.Mutex.Unlock()
	}
	p.counts.Set(countKey{string(span.Key), string(span.End), revision}, count, maxCachedCounts)
}

// A Chunking cuts a range into messages. They grow or shrink towards a size, as etcd's do.
type Chunking struct {
	FirstKeys int64
	Bytes     int
	// Admit is waited for before each chunk, the last included.
	Admit store.Admit
	// Send sends a chunk other than the last, and returns its size.
	Send func([]store.KeyValue) (bytes int, err error)
}

// Stream sends a range as it is in a view that permits it. The range must have no filter.
// It returns the last chunk unsent, with the count and the revision of the whole. It fails
// once the caller has lost its right. Only a range in key order can be cut, so any other is one chunk.
func (p *Pager) Stream(c Call, view *store.View, q store.Range, chunks Chunking) (store.Result, error) {
	first := func() (store.Result, error) { return p.Range(view, &q) }
	if !q.InKeyOrder() {
		return inTurn(view, &q, chunks.Admit, first)
	}
	whole := &store.Range{Span: q.Span}
	wanted := cmp.Or(max(q.Limit, 0), math.MaxInt64)
	q.Limit = min(chunks.FirstKeys, wanted)
	page, err := inTurn(view, &q, chunks.Admit, first)
	if err != nil {
		return page, err
	}
	revision, count := page.Revision, page.Count
	for q.Revision = pinned(&q, &page); page.More && wanted > q.Limit; {
		bytes, err := chunks.Send(page.KVs)
		if err != nil {
			return store.Result{}, err
		}
		wanted -= q.Limit
		q.Span, q.Limit = rest(q.Span, page.KVs), min(chunks.next(q.Limit, bytes), wanted)
		// Each chunk has a view of its own, or a slow client would pin one.
		if view, err = c.LocalView(whole); err != nil {
			return store.Result{}, err
		}
		if page, err = inTurn(view, &q, chunks.Admit, func() (store.Result, error) {
			res, err := view.Page(&q)
			return res, FromStore(err)
		}); err != nil {
			return page, err
		}
	}
	page.Revision, page.Count = revision, count
	return page, nil
}

func (c Chunking) next(keys int64, bytes int) int64 {
	switch {
	case bytes < c.Bytes/2:
		return keys * 2
	case bytes > c.Bytes*2:
		return max(keys/2, 1)
	}
	return keys
}
