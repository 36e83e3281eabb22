package etcdapi

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// servedInQuarantine has the calls by which an operator finds out what is wrong, and
// mends it. None gives out anything of the keys or leases.
var servedInQuarantine = []string{
	pb.Maintenance_Status_FullMethodName, pb.Maintenance_Alarm_FullMethodName,
	pb.Maintenance_Hash_FullMethodName, pb.Maintenance_HashKV_FullMethodName,
	pb.Cluster_MemberList_FullMethodName, healthpb.Health_Check_FullMethodName, healthpb.Health_List_FullMethodName,
}

// quarantineError has the code on which etcd's client tries another member. With
// etcd's own "corrupt cluster" it would give up.
func quarantineError(cause error) error {
	return status.Error(codes.Unavailable, "synod: "+cause.Error())
}

func (s *Server) gateCall(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if cause := context.Cause(s.node.Serving()); cause != nil && !slices.Contains(servedInQuarantine, info.FullMethod) {
		return nil, quarantineError(cause)
	}
	return s.hintLeader(ctx, req, handle)
}

// gateStream refuses a stream during a quarantine, and ends it when one begins.
func (s *Server) gateStream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	serving := s.node.Serving()
	if serving.Err() == nil || info.FullMethod == healthpb.Health_Watch_FullMethodName {
		ctx, cancel := context.WithCancel(stream.Context())
		defer cancel()
		defer context.AfterFunc(serving, cancel)()
		if err := handle(srv, boundStream{stream, ctx}); err == nil || serving.Err() == nil {
			return err
		}
	}
	return quarantineError(context.Cause(serving))
}
