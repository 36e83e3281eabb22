package etcdapi

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/kv/store"
)

func (s maintenanceService) HashKV(ctx context.Context, r *pb.HashKVRequest) (*pb.HashKVResponse, error) {
	sum, view, err := s.hash(ctx, func(v *store.View) (uint32, error) { return v.HashKV(ctx.Err, r.Revision) })
	if err != nil {
		return nil, err
	}
	reply := &pb.HashKVResponse{Header: s.header(view.Revision()), Hash: sum, CompactRevision: view.Compacted(), HashRevision: r.Revision}
	if r.Revision <= 0 {
		reply.HashRevision = view.Revision()
	}
	return reply, nil
}

func (s maintenanceService) Hash(ctx context.Context, _ *pb.HashRequest) (*pb.HashResponse, error) {
	sum, view, err := s.hash(ctx, func(v *store.View) (uint32, error) { return v.Hash(ctx.Err) })
	if err != nil {
		return nil, err
	}
	return &pb.HashResponse{Header: s.header(view.Revision()), Hash: sum}, nil
}

// hash runs one caller's sum at a time, on a frozen view. The member tries to catch
// up first, so that members agree just after a write. It answers even if it cannot:
// one that is cut off is the most worth asking.
func (s maintenanceService) hash(ctx context.Context, sum func(*store.View) (uint32, error)) (uint32, *store.View, error) {
	select {
	case s.upkeep.hashing <- struct{}{}:
		defer func() { <-s.upkeep.hashing }()
	case <-ctx.Done():
		return 0, nil, ended(ctx)
	}
	s.catchUpBriefly(ctx)
	view := s.localView()
	hash, err := sum(view)
	if ctx.Err() != nil {
		return 0, nil, ended(ctx)
	}
	return hash, view, storeError(err)
}
