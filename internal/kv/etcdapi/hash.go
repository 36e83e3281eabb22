package etcdapi

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/kv/store"
)

func (s maintenanceService) HashKV(ctx context.Context, r *pb.HashKVRequest) (*pb.HashKVResponse, error) {
	sum, view, err := s.Member.Hash(ctx, func(v *store.View) (uint32, error) { return v.HashKV(ctx.Err, r.Revision) })
	if err != nil {
		return nil, waitError(ctx, err)
	}
	reply := &pb.HashKVResponse{Header: s.header(view.Revision()), Hash: sum, CompactRevision: view.Compacted(), HashRevision: r.Revision}
	if r.Revision <= 0 {
		reply.HashRevision = view.Revision()
	}
	return reply, nil
}

func (s maintenanceService) Hash(ctx context.Context, _ *pb.HashRequest) (*pb.HashResponse, error) {
	sum, view, err := s.Member.Hash(ctx, func(v *store.View) (uint32, error) { return v.Hash(ctx.Err) })
	if err != nil {
		return nil, waitError(ctx, err)
	}
	return &pb.HashResponse{Header: s.header(view.Revision()), Hash: sum}, nil
}
