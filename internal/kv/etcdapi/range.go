package etcdapi

import (
	"cmp"
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/etcdapi/response"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

func (s kvService) Range(ctx context.Context, r *pb.RangeRequest) (*encoded, error) {
	q, err := parseRange(r)
	if err != nil {
		return nil, err
	}
	res, err := s.Session.Range(ctx, s.pager, q, r.Serializable)
	if err != nil {
		return nil, memberError(err)
	}
	return s.reply(q, &res), nil
}

// firstChunk is the number of keys in a RangeStream's first message, as in etcd.
const firstChunk = 10

func (s kvService) RangeStream(ctx context.Context, r *pb.RangeRequest, send func(*encoded) error) error {
	q, err := parseRange(r)
	switch {
	case err != nil:
		return err
	case q.Order != store.Unordered && !q.InKeyOrder():
		return status.Error(codes.Unimplemented, "RangeStream does not support custom sort orders")
	case q.Filtered():
		return status.Error(codes.Unimplemented, "RangeStream does not support revision filters")
	}
	view, err := s.View(ctx, r.Serializable, q)
	if err != nil {
		return memberError(err)
	}
	leaveUncompressed(ctx)
	var next member.Outcome
	var unsent error
	last, err := s.pager.Stream(s.Member.Call(ctx), view, *q, calls.Chunking{
		FirstKeys: firstChunk, Bytes: DefaultMaxRequestBytes,
		Admit: func(w store.Weight) error { return next.Reserve(ctx, s.Replies, w) },
		Send: func(kvs []store.KeyValue) (int, error) {
			chunk := &encoded{parts: response.Chunk(nil, &store.Result{KVs: kvs}), share: next.Share}
			size := chunk.parts.Len()
			next.Share, unsent = nil, cmp.Or(send(chunk), ended(ctx))
			return size, unsent
		},
	})
	if err != nil {
		next.Share.Release()
		return cmp.Or(unsent, memberError(err))
	}
	return send(&encoded{parts: response.Chunk(new(s.headerAt(last.Revision)), &last), share: next.Share})
}
