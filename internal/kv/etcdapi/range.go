package etcdapi

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/store"
)

func (s kvService) Range(ctx context.Context, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	q, err := parseRange(r)
	if err != nil {
		return nil, err
	}
	var res store.Result
	if len(q.End) == 0 {
		res, err = s.Get(ctx, q, r.Serializable)
		err = memberError(err)
	} else {
		res, err = s.scan(ctx, q, r.Serializable)
	}
	if err != nil {
		return nil, err
	}
	return rangeReply(s.header(res.Revision), &res), nil
}

func (s kvService) scan(ctx context.Context, q *store.Range, serializable bool) (res store.Result, err error) {
	view, err := s.View(ctx, serializable)
	if err != nil {
		return res, memberError(err)
	}
	paged := q.Limit > 0 && q.InKeyOrder() && !q.Filtered() && !q.CountOnly
	if count, known := s.counts.get(q.Span, q.Revision); paged && known {
		res, err = view.Page(q)
		res.Count = count
	} else {
		res, err = view.Range(q)
	}
	if paged && res.More {
		s.counts.put(rest(q.Span, res.KVs), pinned(q, &res), res.Count-q.Limit)
	}
	return res, storeError(err)
}

// rest returns the part of span that follows a page.
func rest(span store.Span, page []store.KeyValue) store.Span {
	return store.Span{Key: slices.Concat(page[len(page)-1].Key, []byte{0}), End: span.End}
}

// pinned returns the revision that q was answered at.
func pinned(q *store.Range, res *store.Result) int64 { return cmp.Or(max(q.Revision, 0), res.Revision) }

const (
	maxCachedCounts    = 256
	maxCachedSpanBytes = 4096
)

// A countCache remembers how many keys follow a page. Counting at an old revision
// costs a look at the changes since, and this way a client that pages through a
// range pays that once. A count at a fixed revision never goes stale.
type countCache struct {
	mu sync.Mutex
	// When recent is full it becomes older, so the last entries always survive.
	recent, older map[countKey]int64
}

type countKey struct {
	key, end string
	revision int64
}

func (c *countCache) get(span store.Span, revision int64) (count int64, ok bool) {
	if revision <= 0 {
		return 0, false
	}
	key := countKey{string(span.Key), string(span.End), revision}
	c.mu.Lock()
	defer c.mu.Unlock()
	if count, ok = c.recent[key]; !ok {
		count, ok = c.older[key]
	}
	return count, ok
}

func (c *countCache) put(span store.Span, revision, count int64) {
	if len(span.Key)+len(span.End) > maxCachedSpanBytes {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recent == nil || len(c.recent) == maxCachedCounts {
		c.recent, c.older = map[countKey]int64{}, c.recent
	}
	c.recent[countKey{string(span.Key), string(span.End), revision}] = count
}

// firstChunk is the number of keys in a RangeStream's first message. Later ones
// grow or shrink towards the size of the largest request, as etcd's do.
const firstChunk = 10

func (s kvService) RangeStream(r *pb.RangeRequest, stream pb.KV_RangeStreamServer) error {
	q, err := parseRange(r)
	switch {
	case err != nil:
		return err
	case q.Order != store.Unordered && !q.InKeyOrder():
		return status.Error(codes.Unimplemented, "RangeStream does not support custom sort orders")
	case q.Filtered():
		return status.Error(codes.Unimplemented, "RangeStream does not support revision filters")
	}
	wanted := cmp.Or(max(q.Limit, 0), math.MaxInt64)
	q.SortBy, q.Limit = store.FieldKey, min(firstChunk, wanted)
	page, err := s.scan(stream.Context(), q, r.Serializable)
	if err != nil {
		return err
	}
	revision, count := page.Revision, page.Count
	for q.Revision = pinned(q, &page); page.More && wanted > q.Limit; {
		chunk := &pb.RangeResponse{Kvs: keyValues(page.KVs)}
		wanted -= q.Limit
		q.Span, q.Limit = rest(q.Span, page.KVs), min(nextChunk(q.Limit, proto.Size(chunk)), wanted)
		if err := cmp.Or(stream.Send(&pb.RangeStreamResponse{RangeResponse: chunk}), ended(stream.Context())); err != nil {
			return err
		}
		// Each chunk has a view of its own, or a slow client would pin one.
		if page, err = s.Member.LocalView().Page(q); err != nil {
			return storeError(err)
		}
	}
	page.Count = count
	return stream.Send(&pb.RangeStreamResponse{RangeResponse: rangeReply(s.header(revision), &page)})
}

func nextChunk(keys int64, bytes int) int64 {
	switch {
	case bytes < DefaultMaxRequestBytes/2:
		return keys * 2
	case bytes > DefaultMaxRequestBytes*2:
		return max(keys/2, 1)
	}
	return keys
}
