package compat

import (
	"context"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	electionpb "go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	lockpb "go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// The calls in this file have replies of each cluster's own, or tests of their own.
// So the differential test compares only who may make them: rule 11.

// refusals are the errors that are about who called.
var refusals = []error{rpctypes.ErrGRPCUserEmpty, rpctypes.ErrGRPCInvalidAuthToken, rpctypes.ErrGRPCPermissionDenied}

// refusalIn returns the refusal whose text err has, or nil.
func refusalIn(err error) error {
	if i := slices.IndexFunc(refusals, func(r error) bool { return rpctypes.ErrorDesc(r) == status.Convert(err).Message() }); i >= 0 {
		return refusals[i]
	}
	return nil
}

// try makes a call of any method, and compares the refusals. It drops all but the first reply of a stream.
func (s *sequence) try(method string, r proto.Message) (admitted bool) {
	_, _, admitted = send(s, s.currentMember(), func(ctx context.Context, conn *grpc.ClientConn, r proto.Message) (*emptypb.Empty, error) {
		return &emptypb.Empty{}, refusalIn(conn.Invoke(ctx, method, r, &emptypb.Empty{}))
	}, r)
	return admitted
}

// operate makes the calls of an operator. Those that would disturb a cluster are made only by who is not root.
func (s *sequence) operate() {
	const nobody = 1 // the id of no member
	s.try(pb.Maintenance_Status_FullMethodName, &pb.StatusRequest{})
	s.try(pb.Maintenance_HashKV_FullMethodName, &pb.HashKVRequest{})
	s.try(pb.Cluster_MemberList_FullMethodName, &pb.MemberListRequest{Linearizable: s.oneIn(2)})
	exchange(s, s.currentMember(), alarmRPC, &pb.AlarmRequest{Action: pick(s.generator, pb.AlarmRequest_GET, pb.AlarmRequest_DEACTIVATE)})
	if s.try(pb.Maintenance_Hash_FullMethodName, &pb.HashRequest{}) {
		return
	}
	urls := []string{"http://" + s.reference.Endpoint}
	pick(s.generator,
		func() { s.try(pb.Cluster_MemberAdd_FullMethodName, &pb.MemberAddRequest{PeerURLs: urls}) },
		func() { s.try(pb.Cluster_MemberRemove_FullMethodName, &pb.MemberRemoveRequest{ID: nobody}) },
		func() {
			s.try(pb.Cluster_MemberUpdate_FullMethodName, &pb.MemberUpdateRequest{ID: nobody, PeerURLs: urls})
		},
		func() { s.try(pb.Cluster_MemberPromote_FullMethodName, &pb.MemberPromoteRequest{ID: nobody}) },
		func() { s.try(pb.Maintenance_MoveLeader_FullMethodName, &pb.MoveLeaderRequest{TargetID: nobody}) },
		func() { s.try(pb.Maintenance_Defragment_FullMethodName, &pb.DefragmentRequest{}) },
		func() { s.try(pb.Maintenance_Snapshot_FullMethodName, &pb.SnapshotRequest{}) },
		func() { s.try(pb.Maintenance_Downgrade_FullMethodName, &pb.DowngradeRequest{}) },
	)()
}

// lockAndElect has one caller take a lock and an office that are free, and others meddle with them.
func (s *sequence) lockAndElect() {
	const lease = leaseIDs + 2
	name := []byte(pick(s.generator, "a1", "b2", "z")) // no key begins with one of these and a slash
	key := fmt.Appendf(nil, "%s/%x", name, lease)
	first := s.as
	s.as = s.logins[root]
	exchange(s, s.anyMember(), grantRPC, &pb.LeaseGrantRequest{ID: lease, TTL: 3600})

	s.as = first
	if s.try(lockpb.Lock_Lock_FullMethodName, &lockpb.LockRequest{Name: name, Lease: lease}) {
		s.as = s.anyCaller()
		s.try(lockpb.Lock_Unlock_FullMethodName, &lockpb.UnlockRequest{Key: key})
		s.as = s.logins[root]
		exchange(s, s.anyMember(), deleteRPC, &pb.DeleteRangeRequest{Key: key})
	}

	s.as = first
	if s.try(electionpb.Election_Campaign_FullMethodName, &electionpb.CampaignRequest{Name: name, Lease: lease}) {
		leader := &electionpb.LeaderKey{Name: name, Key: key, Lease: lease, Rev: s.revision + 1}
		s.as = s.anyCaller()
		s.try(electionpb.Election_Leader_FullMethodName, &electionpb.LeaderRequest{Name: name})
		s.try(electionpb.Election_Proclaim_FullMethodName, &electionpb.ProclaimRequest{Leader: leader, Value: s.value()})
		s.try(electionpb.Election_Resign_FullMethodName, &electionpb.ResignRequest{Leader: leader})
	}

	s.as = s.logins[root]
	exchange(s, s.anyMember(), revokeRPC, &pb.LeaseRevokeRequest{ID: lease})
}
