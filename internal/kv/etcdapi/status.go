package etcdapi

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/member"
)

// storageVersion is what etcd's own storage calls itself in release Version.
const storageVersion = "3.7.0"

// statusKey is the header in which a reply to Status carries a [member.Status], as etcd's has no fields for it.
const statusKey = "synod-standing-bin"

type maintenanceService struct {
	pb.UnimplementedMaintenanceServer
	*Server
}

func (s maintenanceService) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	received := time.Now()
	usage, now := s.Member.Usage(), s.outlook()
	encoded, err := json.Marshal(s.Member.Status(received))
	if err == nil {
		err = grpc.SetHeader(ctx, metadata.Pairs(statusKey, string(encoded)))
	}
	if err != nil {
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
func (s *Server) outlook() synod.Status {
	now := s.node.Status()
	if now.Observer {
		now.Self.Voter = true // clients pass over a learner
		now.Members = []synod.Member{now.Self}
		if now.Leader.Name != "" {
			now.Leader = now.Self
		}
	}
	return now
}

// ReadStatus finds the member's own status in the header of a reply to Status. Without
// one it is zero.
func ReadStatus(header metadata.MD) (status member.Status, err error) {
	if values := header.Get(statusKey); len(values) > 0 {
		status.ClusterVersion = 1
		err = json.Unmarshal([]byte(values[0]), &status)
	}
	return status, err
}
