package etcdapi

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/kv/store"
)

func alarmMember(a store.Alarm) *pb.AlarmMember {
	return &pb.AlarmMember{MemberID: a.Member, Alarm: pb.AlarmType(a.Kind)}
}

func (s maintenanceService) Alarm(ctx context.Context, r *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	var req store.Request = &store.Tick{}
	alarm := store.Alarm{Kind: store.AlarmKind(r.Alarm), Member: r.MemberID}
	switch r.Action {
	case pb.AlarmRequest_GET:
		return s.listAlarms(ctx, r.Alarm)
	case pb.AlarmRequest_ACTIVATE, pb.AlarmRequest_DEACTIVATE:
		if r.Alarm != pb.AlarmType_NONE {
			req = &store.SetAlarm{Alarm: alarm, Raised: r.Action == pb.AlarmRequest_ACTIVATE}
		}
	default:
		return nil, status.Errorf(codes.InvalidArgument, "synod: unknown alarm action %d", r.Action)
	}
	res, err := s.Propose(ctx, req)
	if err != nil {
		return nil, memberError(err)
	}
	reply := &pb.AlarmResponse{Header: s.header(res.Revision)}
	if res.Count > 0 {
		reply.Alarms = []*pb.AlarmMember{alarmMember(alarm)}
		s.cfg.Logger.Warn("a client changed an alarm", "action", r.Action, "alarm", r.Alarm, "member", r.MemberID)
	}
	return reply, nil
}

func (s maintenanceService) listAlarms(ctx context.Context, kind pb.AlarmType) (*pb.AlarmResponse, error) {
	if err := s.Barrier(ctx); err != nil {
		return nil, memberError(err)
	}
	reply := &pb.AlarmResponse{Header: s.localHeader()}
	for _, a := range s.Member.Alarms() {
		if kind == pb.AlarmType_NONE || a.Kind == store.AlarmKind(kind) {
			reply.Alarms = append(reply.Alarms, alarmMember(a))
		}
	}
	return reply, nil
}
