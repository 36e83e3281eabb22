package etcdapi

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/calls"
	cpb "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
)

var errPlaceLost = status.Error(codes.Unknown, "mutex: session is expired") // etcd's words

// queues serves locks and elections, which package calls explains.
type queues struct{ kvService }

// lock replies with a fencing token for its revision.
func (q *queues) lock(ctx context.Context, r *cpb.LockRequest) (*cpb.LockResponse, error) {
	p, token, err := q.acquire(ctx, r.Name, nil, r.Lease)
	if err != nil {
		return nil, err
	}
	return &cpb.LockResponse{Header: q.header(token), Key: p.Key}, nil
}

func (q *queues) unlock(ctx context.Context, r *cpb.UnlockRequest) (*cpb.HeaderResponse, error) {
	del, err := parseDelete(&pb.DeleteRangeRequest{Key: r.Key})
	if err != nil {
		return nil, err
	}
	res, err := q.write(ctx, r, del)
	return &cpb.HeaderResponse{Header: q.header(res.Revision)}, err
}

func (q *queues) admitWaiter(size int) (leave func(), err error) {
	if size+envelopeBytes > q.cfg.MaxRequestBytes {
		return nil, rpctypes.ErrGRPCRequestTooLarge
	}
	if !q.gate.Take(admission.Waiter, size) {
		return nil, rpctypes.ErrGRPCRequestTooManyRequests
	}
	return func() { q.gate.GiveBack(admission.Waiter, size) }, nil
}

// acquire returns once the lease's key is at the head of the named queue.
func (q *queues) acquire(ctx context.Context, name, value []byte, lease int64) (p calls.Place, token int64, err error) {
	leave, err := q.admitWaiter(len(name) + len(value))
	if err != nil {
		return p, 0, err
	}
	defer leave()
	lasting, cancel := q.outlastShutdown()
	defer cancel()
	call := q.Member.Call(ctx)
	call.Proposing = lasting
	switch p, token, err = call.Acquire(name, value, lease); {
	case errors.Is(err, calls.ErrPlaceLost):
		err = errPlaceLost
	case err != nil:
		err = waitError(ctx, err)
	}
	return p, token, err
}

// outlastShutdown returns a context that ends a moment after the server stops.
func (q *queues) outlastShutdown() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	stop := context.AfterFunc(q.Running, func() { time.AfterFunc(flushGrace, cancel) })
	return ctx, func() { stop(); cancel() }
}
