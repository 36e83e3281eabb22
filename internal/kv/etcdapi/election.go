package etcdapi

import (
	"cmp"
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	cpb "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
	"github.com/synod/synod/internal/kv/store"
)

// These have etcd's words.
var (
	errNoLeaderKey = status.Error(codes.Unknown, `"leader" field must be provided`)
	errNotElected  = status.Error(codes.Unknown, "election: not leader")
	errNoneElected = status.Error(codes.Unknown, "election: no leader")
)

func (q *queues) campaign(ctx context.Context, r *cpb.CampaignRequest) (*cpb.CampaignResponse, error) {
	p, err := q.acquire(ctx, r.Name, r.Value, r.Lease)
	if err != nil {
		return nil, err
	}
	leader := &cpb.LeaderKey{Name: r.Name, Key: p.key, Rev: p.created, Lease: p.lease}
	return &cpb.CampaignResponse{Header: q.header(p.granted), Leader: leader}, nil
}

// whileInOffice returns a transaction that runs op if the leader's key still stands.
func whileInOffice(leader *cpb.LeaderKey, op store.Op) (*store.Txn, error) {
	if leader == nil {
		return nil, errNoLeaderKey
	}
	if len(leader.Key) == 0 {
		return nil, rpctypes.ErrGRPCEmptyKey
	}
	p := place{key: leader.Key}
	return &store.Txn{If: p.is(store.FieldCreateRevision, leader.Rev), Then: []store.Op{op}}, nil
}

func (q *queues) proclaim(ctx context.Context, r *cpb.ProclaimRequest) (*cpb.HeaderResponse, error) {
	lease := r.Leader.GetLease()
	txn, err := whileInOffice(r.Leader, &store.Put{Key: r.Leader.GetKey(), Value: r.Value, Lease: lease, IgnoreLease: lease == 0})
	if err != nil {
		return nil, err
	}
	res, err := q.write(ctx, r, txn)
	if err == nil && !res.Succeeded {
		err = errNotElected
	}
	return &cpb.HeaderResponse{Header: q.header(res.Revision)}, err
}

func (q *queues) resign(ctx context.Context, r *cpb.ResignRequest) (*cpb.HeaderResponse, error) {
	txn, err := whileInOffice(r.Leader, &store.Delete{Span: store.Span{Key: r.Leader.GetKey()}})
	if err != nil {
		return nil, err
	}
	res, err := q.write(ctx, r, txn)
	return &cpb.HeaderResponse{Header: q.header(res.Revision)}, err
}

func (q *queues) leader(ctx context.Context, r *cpb.LeaderRequest) (*cpb.LeaderResponse, error) {
	res, err := q.scan(ctx, headOf(queueOf(r.Name)), false)
	if err != nil {
		return nil, err
	}
	if len(res.KVs) == 0 {
		return nil, errNoneElected
	}
	return q.leaderReply(res.Revision, &res.KVs[0]), nil
}

func (q *queues) leaderReply(revision int64, kv *store.KeyValue) *cpb.LeaderResponse {
	return &cpb.LeaderResponse{Header: q.header(revision), Kv: keyValue(kv)}
}

// observe sends the present leader, and then each new leader and proclamation.
func (q *queues) observe(ctx context.Context, r *cpb.LeaderRequest, send func(*cpb.LeaderResponse) error) error {
	leave, err := q.admitWaiter(len(r.Name))
	if err != nil {
		return err
	}
	defer leave()
	if _, err = q.currentView(ctx); err != nil {
		return err
	}
	for queue, from := queueOf(r.Name), int64(0); err == nil; {
		var first *cpb.LeaderResponse
		if first, err = q.awaitLeader(ctx, queue, from); err == nil {
			from, err = q.followTerm(ctx, first, send)
		}
	}
	return err
}

// awaitLeader returns the first leader from a revision on, so that an observer that
// lags misses none. If that revision is zero or has been compacted, it starts at the present.
func (q *queues) awaitLeader(ctx context.Context, queue store.Span, from int64) (*cpb.LeaderResponse, error) {
	for head := headOf(queue); ; from = 0 {
		head.Revision = from
		res, err := q.Member.LocalView().Range(head)
		if errors.Is(err, store.ErrCompacted) {
			continue
		}
		if err != nil {
			return nil, storeError(err)
		}
		at := cmp.Or(from, res.Revision)
		if len(res.KVs) > 0 {
			return q.leaderReply(at, &res.KVs[0]), nil
		}
		events, err := q.awaitEvents(ctx, at, store.Watch{Span: queue, NoDelete: true})
		if err != nil {
			return nil, err
		}
		if len(events) > 0 {
			return q.leaderReply(events[0].KV.ModRevision, &events[0].KV), nil
		}
	}
}

// followTerm sends one leader's values until its key is deleted, and returns the
// revision of that. It returns zero if compaction has taken some of them.
func (q *queues) followTerm(ctx context.Context, first *cpb.LeaderResponse, send func(*cpb.LeaderResponse) error) (int64, error) {
	if err := send(first); err != nil {
		return 0, err
	}
	for seen := first.Header.Revision; ; {
		events, err := q.awaitEvents(ctx, seen, store.Watch{Span: store.Span{Key: first.Kv.Key}})
		if len(events) == 0 {
			return 0, err
		}
		for _, e := range events {
			if seen = e.KV.ModRevision; e.KV.Version == 0 {
				return seen, nil
			}
			if err := send(q.leaderReply(seen, &e.KV)); err != nil {
				return 0, err
			}
		}
	}
}
