package etcdapi

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

func (s maintenanceService) Defragment(ctx context.Context, _ *pb.DefragmentRequest) (*pb.DefragmentResponse, error) {
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.Running, cancel)()
	if err := s.Member.Defragment(running); err != nil {
		return nil, waitError(ctx, err)
	}
	return &pb.DefragmentResponse{Header: s.localHeader()}, nil
}
