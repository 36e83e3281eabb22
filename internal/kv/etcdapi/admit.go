package etcdapi

import (
	"context"
	"errors"
	"io"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/member"
)

// servedInQuarantine has the calls by which an operator finds out what is wrong, and
// mends it. None gives out anything of the keys or leases.
var servedInQuarantine = []string{
	pb.Maintenance_Status_FullMethodName, pb.Maintenance_Alarm_FullMethodName,
	pb.Maintenance_Hash_FullMethodName, pb.Maintenance_HashKV_FullMethodName,
	pb.Cluster_MemberList_FullMethodName, healthpb.Health_Check_FullMethodName, healthpb.Health_List_FullMethodName,
}

// An admission decides which calls and streams are served, and ends the streams that no longer may be.
type admission struct {
	session *member.Session
	// Keepalives are counted apart, or watchers could keep a holder from renewing.
	streams, keepAlives member.Allowance
}

func requiresLeader(ctx context.Context) bool {
	values := metadata.ValueFromIncomingContext(ctx, rpctypes.MetadataRequireLeaderKey)
	return len(values) > 0 && values[0] == rpctypes.MetadataHasLeader
}

func (a *admission) call(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	m := a.session.Member
	if !m.HasLeader() && requiresLeader(ctx) {
		return nil, rpctypes.ErrGRPCNoLeader
	}
	size := proto.Size(req.(proto.Message))
	defer a.session.Calls.GiveBack(size)
	if !a.session.Calls.Take(size) {
		return nil, rpctypes.ErrGRPCRequestTooManyRequests
	}
	if cause := context.Cause(m.Node.Serving()); cause != nil && !slices.Contains(servedInQuarantine, info.FullMethod) {
		return nil, quarantineError(cause)
	}
	return hintLeader(ctx, m.Node, req, handle)
}

// stream gives a stream a context that also ends when the server stops, when a quarantine
// begins or, if the client asked for that, when the leader is lost.
func (a *admission) stream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	m, parent := a.session.Member, a.session.Running
	if requiresLeader(stream.Context()) {
		if parent = a.session.Led(); !m.HasLeader() {
			return rpctypes.ErrGRPCNoLeader
		}
	}
	open := &a.streams
	if info.FullMethod == pb.Lease_LeaseKeepAlive_FullMethodName {
		open = &a.keepAlives
	}
	defer open.GiveBack(0)
	if !open.Take(0) {
		return rpctypes.ErrGRPCRequestTooManyRequests
	}
	serving := m.Node.Serving()
	if serving.Err() == nil || info.FullMethod == healthpb.Health_Watch_FullMethodName {
		ctx, cancel := context.WithCancel(stream.Context())
		defer cancel()
		defer context.AfterFunc(parent, cancel)()
		defer context.AfterFunc(serving, cancel)()
		if err = handle(srv, boundStream{stream, ctx}); err == nil {
			return nil
		}
	}
	switch {
	case parent.Err() != nil:
		return memberError(context.Cause(parent))
	case serving.Err() != nil:
		return quarantineError(context.Cause(serving))
	}
	return err
}

type boundStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s boundStream) Context() context.Context { return s.ctx }

// ended returns the error for a stream whose context has ended.
func ended(ctx context.Context) error { return status.FromContextError(ctx.Err()).Err() }

// receive reads a stream's requests into a channel of the given capacity, so that
// its handler can wait for other things too. The channel is closed when the client
// has no more to send; failed gets any other error.
func receive[T any](ctx context.Context, recv func() (T, error), capacity int) (requests <-chan T, failed <-chan error) {
	out, errs := make(chan T, capacity), make(chan error, 1)
	go func() {
		for {
			req, err := recv()
			if errors.Is(err, io.EOF) {
				close(out)
				return
			} else if err != nil {
				errs <- err
				return
			}
			select {
			case out <- req:
			case <-ctx.Done():
				return
			}
		}
	}()
	return out, errs
}
