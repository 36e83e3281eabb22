package etcdapi

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// maxRenewals bounds the keepalives of one stream that wait for their turn, and those of one command.
const maxRenewals = 512

type leaseService struct {
	pb.UnimplementedLeaseServer
	*backend
}

func (s leaseService) LeaseGrant(ctx context.Context, r *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	res, err := s.Propose(ctx, &store.Grant{ID: r.ID, TTL: r.TTL})
	if err != nil {
		return nil, unrepeatable(memberError(err))
	}
	return &pb.LeaseGrantResponse{Header: s.header(res.Revision), ID: res.Lease, TTL: res.TTL}, nil
}

func (s leaseService) LeaseRevoke(ctx context.Context, r *pb.LeaseRevokeRequest) (*pb.LeaseRevokeResponse, error) {
	res, err := s.Propose(ctx, &store.Revoke{ID: r.ID})
	if err != nil {
		return nil, unrepeatable(memberError(err))
	}
	return &pb.LeaseRevokeResponse{Header: s.header(res.Revision)}, nil
}

func (s leaseService) LeaseKeepAlive(client pb.Lease_LeaseKeepAliveServer) error {
	ctx, stream := client.Context(), &keepAliveStream{backend: s.backend, client: client}
	stream.requests, stream.failed = receive(ctx, client.Recv, maxRenewals)
	server := calls.KeepAlives{Member: s.Member.Port(), Identity: member.IdentityOf(ctx), Batch: maxRenewals, Timeout: s.RequestTimeout}
	if err := server.Serve(ctx, stream); err != nil {
		return memberError(err)
	}
	return stream.err
}

// A keepAliveStream is a [calls.KeepAliveStream].
type keepAliveStream struct {
	*backend
	client   pb.Lease_LeaseKeepAliveServer
	requests <-chan *pb.LeaseKeepAliveRequest
	failed   <-chan error
	err      error // why it ended, unless the client closed it
}

func (s *keepAliveStream) Receive() (lease int64, ok bool) {
	select {
	case req, open := <-s.requests:
		return req.GetID(), open
	case s.err = <-s.failed:
	case <-s.client.Context().Done():
		s.err = ended(s.client.Context())
	}
	return 0, false
}

func (s *keepAliveStream) Waiting() int { return len(s.requests) }

func (s *keepAliveStream) Send(revision, lease, ttl int64) bool {
	s.err = s.client.Send(&pb.LeaseKeepAliveResponse{Header: s.header(revision), ID: lease, TTL: ttl})
	return s.err == nil
}

func (s leaseService) LeaseTimeToLive(ctx context.Context, r *pb.LeaseTimeToLiveRequest) (*pb.LeaseTimeToLiveResponse, error) {
	// Log time stands still between batches, so a mere read would overstate
	// the time that is left.
	if err := s.Tick(ctx); err != nil {
		return nil, memberError(err)
	}
	var action store.Action = auth.NeedName
	if r.Keys {
		action = store.ReadLeaseKeys(r.ID)
	}
	view, err := s.Member.Call(ctx).LocalView(action)
	if err != nil {
		return nil, memberError(err)
	}
	reply := &pb.LeaseTimeToLiveResponse{Header: s.header(view.Revision()), ID: r.ID, TTL: -1}
	if granted, left, ok := view.TimeToLive(r.ID); ok {
		reply.GrantedTTL, reply.TTL = granted, int64(left/time.Second)
	}
	if r.Keys {
		reply.Keys = view.LeaseKeys(r.ID)
	}
	return reply, nil
}

func (s leaseService) LeaseLeases(ctx context.Context, _ *pb.LeaseLeasesRequest) (*pb.LeaseLeasesResponse, error) {
	view, err := s.View(ctx, false, store.ListLeases{})
	if err != nil {
		return nil, memberError(err)
	}
	leases := lists.Map(view.Leases(), func(id int64) *pb.LeaseStatus { return &pb.LeaseStatus{ID: id} })
	return &pb.LeaseLeasesResponse{Header: s.header(view.Revision()), Leases: leases}, nil
}
