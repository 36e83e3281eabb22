package etcdapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/calls"
	cpb "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

const (
	// defaultQueueTTL is that of the lease made for a caller who names none, in seconds.
	defaultQueueTTL = 60
	// withdrawalPause is the wait before a failed withdrawal is proposed again.
	withdrawalPause = 100 * time.Millisecond
)

var errPlaceLost = status.Error(codes.Unknown, "mutex: session is expired") // etcd's words

// queues serves locks and elections, which are the same thing: the keys under
// "name/", one for each lease, in order of creation. The oldest holds the lock, or
// leads. Package concurrency of etcd's client keeps the same keys.
type queues struct {
	kvService
	waiters member.Allowance
}

// newQueues leaves half of the streams to watches and keepalives.
func newQueues(kv kvService) *queues {
	return &queues{kv, member.Allowance{MaxCount: (kv.cfg.MaxStreams + 1) / 2, MaxBytes: kv.MaxCallBytes / 16}}
}

func queueOf(name []byte) store.Span {
	return store.Span{Key: fmt.Appendf(nil, "%s/", name), End: fmt.Appendf(nil, "%s%c", name, '/'+1)}
}

func headOf(queue store.Span) *store.Range {
	return &store.Range{Span: queue, SortBy: store.FieldCreateRevision, Order: store.Ascending, Limit: 1}
}

// A place is one call's key in a queue.
//
// Several calls may share a key, as when a client loses its member and asks another.
// Each puts the key as it joins, and only the last to have done so may withdraw it.
// So a call that is given up late cannot take away what its successor was granted.
type place struct {
	queue   store.Span
	key     []byte
	lease   int64
	created int64 // the key's create revision
	joined  int64 // the revision of this call's put
	held    bool  // the key was at the head before this call joined
	granted int64 // a revision at which it was at the head, with its lease alive
}

func (p *place) is(field store.Field, revision int64) []store.Compare {
	return []store.Compare{{Span: store.Span{Key: p.key}, Field: field, Relation: store.Equal, Number: revision}}
}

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

func (q *queues) admitWaiter(size int) (leave func(), err error) {
	if size+envelopeBytes > DefaultMaxRequestBytes {
		return nil, rpctypes.ErrGRPCRequestTooLarge
	}
	if leave = func() { q.waiters.GiveBack(size) }; !q.waiters.Take(size) {
		leave()
		return nil, rpctypes.ErrGRPCRequestTooManyRequests
	}
	return leave, nil
}

// acquire returns once the lease's key is at the head of the named queue.
func (q *queues) acquire(ctx context.Context, name, value []byte, lease int64) (*place, error) {
	leave, err := q.admitWaiter(len(name) + len(value))
	if err != nil {
		return nil, err
	}
	defer leave()
	// A member that knows no leader would hold the put back, maybe long after
	// its client had gone elsewhere.
	if err := q.node.Ready(ctx); err != nil {
		return nil, waitError(ctx, err)
	}
	// Writes outlive the call, or it could not know whether it had left a key.
	lasting, cancel := q.outlastShutdown()
	defer cancel()
	p, err := q.join(lasting, name, value, lease)
	if err != nil {
		return nil, err
	}
	if err = q.awaitHead(ctx, p); err == nil && ctx.Err() == nil {
		return p, nil
	}
	q.withdraw(lasting, p)
	if ctx.Err() != nil {
		return nil, ended(ctx)
	}
	return nil, err
}

// outlastShutdown returns a context that ends a moment after the server stops.
func (q *queues) outlastShutdown() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	stop := context.AfterFunc(q.Running, func() { time.AfterFunc(flushGrace, cancel) })
	return ctx, func() { stop(); cancel() }
}

// decide is propose without the request timeout.
func (q *queues) decide(ctx context.Context, req store.Request) (store.Result, error) {
	res, err := calls.ResultOf(q.node.Propose(ctx, store.Encode(req)))
	return res, memberError(err)
}

func (q *queues) join(ctx context.Context, name, value []byte, lease int64) (*place, error) {
	if lease == 0 {
		res, err := q.decide(ctx, &store.Grant{TTL: defaultQueueTTL})
		if err != nil {
			return nil, err
		}
		lease = res.Lease
	}
	p := &place{queue: queueOf(name), key: fmt.Appendf(nil, "%s/%x", name, lease), lease: lease}
	put := &store.Put{Key: p.key, Value: value, Lease: lease}
	own, head := &store.Range{Span: store.Span{Key: p.key}, KeysOnly: true}, headOf(p.queue)
	head.KeysOnly = true
	txn := &store.Txn{If: p.is(store.FieldCreateRevision, 0), Then: []store.Op{put}, Else: []store.Op{own, head, put}}
	res, err := q.Transact(ctx, txn, store.Encode(txn), q.node.Propose)
	res.Share.Release() // the keys go to no client
	if err != nil {
		return nil, memberError(err)
	}
	p.created, p.joined = res.Revision, res.Revision
	if !res.Succeeded {
		p.created = res.Results[0].KVs[0].CreateRevision
		p.held = res.Results[1].KVs[0].CreateRevision == p.created
	}
	return p, nil
}

// awaitHead watches the key just ahead of p, so that a release wakes one waiter,
// and p's own, so that a waiter whose lease ends hears of it at once.
func (q *queues) awaitHead(ctx context.Context, p *place) error {
	for view, current := q.Member.LocalView(), true; ; {
		own, ahead, err := p.findIn(view)
		switch {
		case err != nil:
			return err
		case ahead != nil:
			_, err = q.awaitEvents(ctx, view.Revision(), store.Watch{Span: store.Span{Key: ahead}, NoPut: true}, store.Watch{Span: store.Span{Key: p.key}, NoPut: true})
			view, current = q.Member.LocalView(), false
		case !current:
			// This member may lag, and the lease may have ended since.
			view, err = q.currentView(ctx)
			current = true
		case own.ModRevision != p.joined:
			return q.reclaim(ctx, p)
		default:
			p.granted = view.Revision()
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// findIn returns p's key, and the one before it in the queue, if there is one.
func (p *place) findIn(view *store.View) (own store.KeyValue, ahead []byte, err error) {
	res, err := view.Range(&store.Range{Span: store.Span{Key: p.key}, KeysOnly: true})
	if err != nil {
		return own, nil, storeError(err)
	}
	if len(res.KVs) == 0 || res.KVs[0].CreateRevision != p.created {
		return own, nil, errPlaceLost
	}
	// When many leases end together, some keep their keys for a few batches more.
	if _, left, _ := view.TimeToLive(p.lease); left == 0 {
		return own, nil, errPlaceLost
	}
	own = res.KVs[0]
	res, err = view.Range(&store.Range{
		Span: p.queue, MaxCreate: p.created - 1, KeysOnly: true,
		SortBy: store.FieldCreateRevision, Order: store.Descending, Limit: 1,
	})
	if len(res.KVs) > 0 {
		ahead = res.KVs[0].Key
	}
	return own, ahead, storeError(err)
}

// currentView is a linearizable view without the request timeout.
func (q *queues) currentView(ctx context.Context) (v *store.View, err error) {
	if v, err = q.Member.View(ctx); err != nil {
		return nil, waitError(ctx, err)
	}
	return v, nil
}

// reclaim puts the key again, so that a call that joined later cannot withdraw it.
func (q *queues) reclaim(ctx context.Context, p *place) error {
	touch := &store.Put{Key: p.key, IgnoreValue: true, IgnoreLease: true}
	res, err := q.decide(ctx, &store.Txn{If: p.is(store.FieldCreateRevision, p.created), Then: []store.Op{touch}})
	if err == nil && !res.Succeeded {
		return errPlaceLost
	}
	p.granted = res.Revision
	return err
}

// withdraw deletes p's key, unless another call may have been granted it. If the
// member stops first, the key goes with its lease.
func (q *queues) withdraw(ctx context.Context, p *place) {
	if p.held {
		return
	}
	cmd := store.Encode(&store.Txn{If: p.is(store.FieldModRevision, p.joined), Then: []store.Op{&store.Delete{Span: store.Span{Key: p.key}}}})
	for {
		if _, err := q.node.Propose(ctx, cmd); !errors.Is(err, synod.ErrBusy) && !errors.Is(err, synod.ErrOutcomeUnknown) {
			return
		}
		select {
		case <-time.After(withdrawalPause):
		case <-ctx.Done():
			return
		}
	}
}

func (q *queues) awaitEvents(ctx context.Context, after int64, watches ...store.Watch) ([]store.Event, error) {
	events, err := q.Member.AwaitEvents(ctx, after, watches...)
	if err != nil {
		return nil, ended(ctx)
	}
	return events, nil
}
