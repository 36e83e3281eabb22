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

	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/member"
)

// servedInQuarantine has the calls by which an operator finds out what is wrong, and
// mends it. None gives out anything of the keys or leases.
var servedInQuarantine = []string{
	pb.Maintenance_Status_FullMethodName, pb.Maintenance_Alarm_FullMethodName,
	pb.Maintenance_Hash_FullMethodName, pb.Maintenance_HashKV_FullMethodName,
	pb.Auth_Authenticate_FullMethodName, // the rest need a token
	pb.Cluster_MemberList_FullMethodName, healthpb.Health_Check_FullMethodName, healthpb.Health_List_FullMethodName,
}

func requiresLeader(ctx context.Context) bool {
	values := metadata.ValueFromIncomingContext(ctx, rpctypes.MetadataRequireLeaderKey)
	return len(values) > 0 && values[0] == rpctypes.MetadataHasLeader
}

// admit runs handle if the gate lets the request in, and otherwise words the refusal.
func (s *backend) admit(ctx context.Context, r admission.Request, handle func() error) (err error) {
	r.NeedsLeader = func() bool { return requiresLeader(ctx) }
	refusal := s.gate.Serve(r, s.Member.Port().Status(), func() error { err = handle(); return nil })
	if refusal != nil {
		return memberError(refusal)
	}
	return err
}

// admitLarge decides whether a request above smallBytes is received at all. While authentication is
// on it must be a user's, whatever its method. It is admitted again once its size is known.
func (s *backend) admitLarge(ctx context.Context) error {
	return s.admit(ctx, admission.Request{}, func() error {
		_, err := s.admitCaller(ctx, pb.KV_Range_FullMethodName, true)
		return err
	})
}

// admitCall is given a *message, which is decoded only if it is admitted.
func (s *backend) admitCall(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, _ error) {
	request := req.(*message)
	if request.err != nil {
		return nil, request.err
	}
	r := admission.Request{Bytes: request.data.Len(), Diagnostic: slices.Contains(servedInQuarantine, info.FullMethod)}
	err := s.admit(ctx, r, func() error {
		ctx, err := s.admitCaller(ctx, info.FullMethod, false)
		if err != nil {
			return err
		}
		reply, err = hintLeader(ctx, s.node, req, handle)
		return err
	})
	return reply, err
}

func (s *backend) admitStream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	r := admission.Request{Class: admission.Stream, Diagnostic: info.FullMethod == healthpb.Health_Watch_FullMethodName}
	if info.FullMethod == pb.Lease_LeaseKeepAlive_FullMethodName {
		r.Class = admission.KeepAlive
	}
	// These are taken first, so that a stream cannot miss a loss that comes just after it is admitted.
	parent, serving := s.Running, s.node.Serving()
	if requiresLeader(stream.Context()) {
		parent = s.Led()
	}
	return s.admit(stream.Context(), r, func() error {
		return bindStream(parent, serving, stream, func(bound grpc.ServerStream) error {
			ctx, err := s.admitCaller(bound.Context(), info.FullMethod, true)
			if err != nil {
				return err
			}
			defer s.Authenticator.Hold(member.IdentityOf(ctx))()
			if s.cfg.Auth.KeepOn != "" && info.FullMethod != healthpb.Health_Watch_FullMethodName {
				return handle(srv, boundStream{closingStream{stream, s.Closed}, ctx})
			}
			return handle(srv, boundStream{stream, ctx})
		})
	})
}

// bindStream gives a stream a context that also ends when the server stops, when a quarantine
// begins or, if the client asked for that, when the leader is lost.
func bindStream(parent, serving context.Context, stream grpc.ServerStream, handle func(grpc.ServerStream) error) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(parent, cancel)()
	defer context.AfterFunc(serving, cancel)()
	err := handle(boundStream{stream, ctx})
	switch {
	case err == nil:
		return nil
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
