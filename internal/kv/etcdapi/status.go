package etcdapi

import (
	"context"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/synod/synod/internal/kv/store"
)

// storageVersion is what etcd's own storage calls itself in release Version.
const storageVersion = "3.7.0"

type maintenanceService struct {
	pb.UnimplementedMaintenanceServer
	*Server
}

func (s maintenanceService) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	received := time.Now()
	var revision, size int64
	var alarms []store.Alarm
	s.node.ReadLocal(func() {
		v := s.store.Peek()
		revision, size, alarms = v.Revision(), v.Bytes(), v.Alarms()
	})
	now := s.outlook()
	if err := s.sendStanding(ctx, received); err != nil {
		return nil, err
	}
	// Tools divide by the size, and etcd's is never zero.
	size = max(size, 1)
	reply := &pb.StatusResponse{
		Header: s.header(revision), Version: Version, StorageVersion: storageVersion,
		Leader: now.Leader.ID, RaftTerm: now.Term, RaftIndex: now.Decided, RaftAppliedIndex: now.Applied,
		DbSize: size, DbSizeInUse: size, DbSizeQuota: s.quota(), IsLearner: !now.Self.Voter, DowngradeInfo: &pb.DowngradeInfo{},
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
	for _, a := range withOwnAlarm(now, alarms) {
		reply.Errors = append(reply.Errors, alarmMember(a).String())
	}
	return reply, nil
}
