package etcdapi

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/kv/store"
)

type maintenanceService struct {
	pb.UnimplementedMaintenanceServer
	*backend
}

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

func (s maintenanceService) Defragment(ctx context.Context, _ *pb.DefragmentRequest) (*pb.DefragmentResponse, error) {
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.Running, cancel)()
	if err := s.Member.Defragment(running); err != nil {
		return nil, waitError(ctx, err)
	}
	return &pb.DefragmentResponse{Header: s.localHeader()}, nil
}
