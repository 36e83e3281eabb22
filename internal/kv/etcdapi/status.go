package etcdapi

import (
	"context"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/admin"
)

// storageVersion is what etcd's own storage calls itself in release Version.
const storageVersion = "3.7.0"

func (s maintenanceService) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	received := time.Now()
	usage, now := s.Member.Usage(), outlook(s.node)
	if err := admin.TellStatus(ctx, s.Member, received); err != nil {
		return nil, err
	}
	// Tools divide by the size, and etcd's is never zero.
	size := max(usage.Bytes, 1)
	reply := &pb.StatusResponse{
		Header: s.header(usage.Revision), Version: Version, StorageVersion: storageVersion,
		Leader: now.Leader.ID, RaftTerm: now.Term, RaftIndex: now.Decided, RaftAppliedIndex: now.Applied,
		DbSize: size, DbSizeInUse: size, DbSizeQuota: usage.Quota, IsLearner: !now.Self.Voter, DowngradeInfo: &pb.DowngradeInfo{},
	}
	if now.Leader.Name == "" {
		reply.Errors = append(reply.Errors, rpctypes.ErrNoLeader.Error())
	}
	if cause := context.Cause(s.node.Serving()); cause != nil {
		reply.Errors = append(reply.Errors, cause.Error())
	}
	for _, name := range now.Conflicts {
		reply.Errors = append(reply.Errors, fmt.Sprintf("the history of %q conflicts with this member's", name))
	}
	for _, suspect := range now.Suspects {
		if suspect.Equivocation != "" {
			reply.Errors = append(reply.Errors, fmt.Sprintf("voter %q has equivocated", suspect.Name))
		}
	}
	for _, a := range s.Member.Alarms() {
		reply.Errors = append(reply.Errors, alarmMember(a).String())
	}
	return reply, nil
}

// outlook is the node's status as etcd's clients are shown it. An observer poses
// as a cluster of one, or they would find the voters, and wander to a traitor.
func outlook(node *synod.Node) synod.Status {
	now := node.Status()
	if now.Observer {
		now.Self.Voter = true // clients pass over a learner
		now.Members = []synod.Member{now.Self}
		if now.Leader.Name != "" {
			now.Leader = now.Self
		}
	}
	return now
}
