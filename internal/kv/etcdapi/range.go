package etcdapi

import (
	"cmp"
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

func (s kvService) Range(ctx context.Context, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	q, err := parseRange(r)
	if err != nil {
		return nil, err
	}
	res, err := s.Reading(ctx, r.Serializable).Range(s.pager, q, r.Serializable)
	if err != nil {
		return nil, memberError(err)
	}
	return rangeReply(s.header(res.Revision), &res), nil
}

// firstChunk is the number of keys in a RangeStream's first message, as in etcd.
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
	view, err := s.View(stream.Context(), r.Serializable, q)
	if err != nil {
		return memberError(err)
	}
	var unsent error
	last, err := s.pager.Stream(s.Member.Call(stream.Context()), view, *q, calls.Chunking{FirstKeys: firstChunk, Bytes: DefaultMaxRequestBytes, Send: func(kvs []store.KeyValue) (int, error) {
		chunk := &pb.RangeResponse{Kvs: keyValues(kvs)}
		size := proto.Size(chunk)
		unsent = cmp.Or(stream.Send(&pb.RangeStreamResponse{RangeResponse: chunk}), ended(stream.Context()))
		return size, unsent
	}})
	if err != nil {
		return cmp.Or(unsent, memberError(err))
	}
	return stream.Send(&pb.RangeStreamResponse{RangeResponse: rangeReply(s.header(last.Revision), &last)})
}
