package etcdapi

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Defragment gives back the disk that compacted history takes in this member, by
// having it take a snapshot. One that may not, under PBFT, has nothing to do.
func (s maintenanceService) Defragment(ctx context.Context, _ *pb.DefragmentRequest) (*pb.DefragmentResponse, error) {
	if !s.byzantine() {
		if err := s.snapshotSwept(ctx); ctx.Err() != nil {
			return nil, ended(ctx)
		} else if err != nil {
			return nil, nodeError(err)
		}
	}
	var revision int64
	s.node.ReadLocal(func() { revision = s.store.Peek().Revision() })
	return &pb.DefragmentResponse{Header: s.header(revision)}, nil
}

func (s *Server) snapshotSwept(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()

	s.catchUpBriefly(ctx)
	s.awaitSweep(ctx)
	return s.node.Snapshot(ctx)
}

// awaitSweep waits until the store has freed what was compacted before the call, which
// a snapshot would otherwise keep. The sweep needs a leader, so the wait ends without one.
func (s *Server) awaitSweep(ctx context.Context) {
	var compacted int64
	s.node.ReadLocal(func() { compacted = s.store.Peek().Compacted() })
	s.repeat(minLookInterval, func() (unswept bool) {
		s.node.ReadLocal(func() { unswept = !s.store.Peek().Swept(compacted) })
		return unswept && s.hasLeader() && ctx.Err() == nil
	})
}
