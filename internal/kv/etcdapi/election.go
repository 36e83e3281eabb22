package etcdapi

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/kv/calls"
	cpb "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
)

// These have etcd's words.
var (
	errNoLeaderKey = status.Error(codes.Unknown, `"leader" field must be provided`)
	errNotElected  = status.Error(codes.Unknown, "election: not leader")
	errNoneElected = status.Error(codes.Unknown, "election: no leader")
)

func (q *queues) campaign(ctx context.Context, r *cpb.CampaignRequest) (*cpb.CampaignResponse, error) {
	p, token, err := q.acquire(ctx, r.Name, r.Value, r.Lease)
	if err != nil {
		return nil, err
	}
	leader := &cpb.LeaderKey{Name: r.Name, Key: p.Key, Rev: p.Created, Lease: p.Lease}
	return &cpb.CampaignResponse{Header: q.header(token), Leader: leader}, nil
}

func parseLeader(leader *cpb.LeaderKey) (calls.Place, error) {
	if leader == nil {
		return calls.Place{}, errNoLeaderKey
	}
	if len(leader.Key) == 0 {
		return calls.Place{}, rpctypes.ErrGRPCEmptyKey
	}
	return calls.Place{Key: leader.Key, Lease: leader.Lease, Created: leader.Rev}, nil
}

func (q *queues) proclaim(ctx context.Context, r *cpb.ProclaimRequest) (*cpb.HeaderResponse, error) {
	p, err := parseLeader(r.Leader)
	if err != nil {
		return nil, err
	}
	res, err := q.write(ctx, r, p.Proclamation(r.Value))
	if err == nil && !res.Succeeded {
		err = errNotElected
	}
	return &cpb.HeaderResponse{Header: q.header(res.Revision)}, err
}

func (q *queues) resign(ctx context.Context, r *cpb.ResignRequest) (*cpb.HeaderResponse, error) {
	p, err := parseLeader(r.Leader)
	if err != nil {
		return nil, err
	}
	res, err := q.write(ctx, r, p.Resignation())
	return &cpb.HeaderResponse{Header: q.header(res.Revision)}, err
}

func (q *queues) leader(ctx context.Context, r *cpb.LeaderRequest) (*cpb.LeaderResponse, error) {
	res, err := q.Call(ctx).Range(q.pager, calls.LeaderOf(r.Name), false, nil)
	if err != nil {
		return nil, memberError(err)
	}
	if len(res.KVs) == 0 {
		return nil, errNoneElected
	}
	return q.leaderReply(calls.Leader{KV: res.KVs[0], Revision: res.Revision}), nil
}

func (q *queues) leaderReply(l calls.Leader) *cpb.LeaderResponse {
	kv := &l.KV
	return &cpb.LeaderResponse{Header: q.header(l.Revision), Kv: &mvccpb.KeyValue{
		Key: kv.Key, Value: kv.Value, Lease: kv.Lease,
		CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision, Version: kv.Version,
	}}
}

// observe sends the present leader, and then each new leader and proclamation.
func (q *queues) observe(ctx context.Context, r *cpb.LeaderRequest, send func(*cpb.LeaderResponse) error) error {
	leave, err := q.admitWaiter(len(r.Name))
	if err != nil {
		return err
	}
	defer leave()
	var unsent error
	err = q.Member.Call(ctx).Observe(r.Name, func(l calls.Leader) error {
		unsent = send(q.leaderReply(l))
		return unsent
	})
	if unsent != nil {
		return unsent
	}
	return waitError(ctx, err)
}
