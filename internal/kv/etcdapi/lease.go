package etcdapi

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/store"
)

// maxRenewals bounds the keepalives of one stream that wait for their turn.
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

// LeaseKeepAlive proposes, as one command, all the renewals that arrived while the
// last command was under way. So they are answered in order, and a stream with
// many leases does not pay a round trip for each.
func (s leaseService) LeaseKeepAlive(stream pb.Lease_LeaseKeepAliveServer) error {
	ctx := stream.Context()
	requests, failed := receive(ctx, stream.Recv, maxRenewals)
	for {
		select {
		case first, ok := <-requests:
			if !ok {
				return nil
			}
			ids := []int64{first.ID}
			for range len(requests) {
				ids = append(ids, (<-requests).ID)
			}
			if err := s.renew(stream, ids); err != nil {
				return err
			}
		case err := <-failed:
			return err
		case <-ctx.Done():
			return ended(ctx)
		}
	}
}

func (s leaseService) renew(stream pb.Lease_LeaseKeepAliveServer, ids []int64) error {
	// A deadline of its own lets the wait end with the stream.
	ctx, cancel := context.WithTimeout(stream.Context(), s.RequestTimeout)
	defer cancel()
	res, err := s.Propose(ctx, &store.Renew{IDs: ids})
	if err != nil {
		return memberError(err)
	}
	header := s.header(res.Revision)
	for _, renewed := range res.Results {
		if err := stream.Send(&pb.LeaseKeepAliveResponse{Header: header, ID: renewed.Lease, TTL: renewed.TTL}); err != nil {
			return err
		}
	}
	return nil
}

func (s leaseService) LeaseTimeToLive(ctx context.Context, r *pb.LeaseTimeToLiveRequest) (*pb.LeaseTimeToLiveResponse, error) {
	// Log time stands still between batches, so a mere read would overstate
	// the time that is left.
	if _, err := s.Propose(ctx, &store.Tick{}); err != nil {
		return nil, memberError(err)
	}
	view := s.Member.LocalView()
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
	view, err := s.View(ctx, false)
	if err != nil {
		return nil, memberError(err)
	}
	leases := lists.Map(view.Leases(), func(id int64) *pb.LeaseStatus { return &pb.LeaseStatus{ID: id} })
	return &pb.LeaseLeasesResponse{Header: s.header(view.Revision()), Leases: leases}, nil
}
