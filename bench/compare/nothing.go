package compare

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// nothing answers the benchmark's calls at once, and stores nothing. Each of
// its members says that it leads.
type nothing struct {
	pb.UnimplementedKVServer
	pb.UnimplementedMaintenanceServer
}

func (nothing) Put(context.Context, *pb.PutRequest) (*pb.PutResponse, error) {
	return &pb.PutResponse{Header: &pb.ResponseHeader{}}, nil
}

func (nothing) Range(context.Context, *pb.RangeRequest) (*pb.RangeResponse, error) {
	return &pb.RangeResponse{Header: &pb.ResponseHeader{}}, nil
}

func (nothing) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	return &pb.StatusResponse{Header: &pb.ResponseHeader{MemberId: 1}, Leader: 1}, nil
}

// ServeNothing takes a member's flags, and heeds only where to listen.
func ServeNothing(ctx context.Context, args []string) error {
	i := slices.Index(args, "--listen-client-urls") + 1
	if i == 0 || i == len(args) {
		return errors.New("--listen-client-urls is missing")
	}
	listener, err := net.Listen("tcp", strings.TrimPrefix(args[i], "http://"))
	if err != nil {
		return err
	}
	// These are the options with which a member makes gRPC cheaper.
	server := grpc.NewServer(grpc.NumStreamWorkers(512), grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(4<<20))
	pb.RegisterKVServer(server, nothing{})
	pb.RegisterMaintenanceServer(server, nothing{})
	context.AfterFunc(ctx, server.Stop)
	return server.Serve(listener)
}
