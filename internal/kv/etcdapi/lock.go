package etcdapi

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	cpb "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
)

// lock replies with a revision at which the caller held the lock. That is above
// every earlier holder's, so it serves as a fencing token.
func (q *queues) lock(ctx context.Context, r *cpb.LockRequest) (*cpb.LockResponse, error) {
	p, err := q.acquire(ctx, r.Name, nil, r.Lease)
	if err != nil {
		return nil, err
	}
	return &cpb.LockResponse{Header: q.header(p.granted), Key: p.key}, nil
}

func (q *queues) unlock(ctx context.Context, r *cpb.UnlockRequest) (*cpb.HeaderResponse, error) {
	deleted, err := q.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: r.Key})
	return &cpb.HeaderResponse{Header: deleted.GetHeader()}, err
}
