package etcdapi

import (
	"context"
	"errors"
	"io"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

func (s *Server) hasLeader() bool { return s.node.Status().Leader.Name != "" }

func requiresLeader(ctx context.Context) bool {
	values := metadata.ValueFromIncomingContext(ctx, rpctypes.MetadataRequireLeaderKey)
	return len(values) > 0 && values[0] == rpctypes.MetadataHasLeader
}

func (s *Server) admitCall(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if !s.hasLeader() && requiresLeader(ctx) {
		return nil, rpctypes.ErrGRPCNoLeader
	}
	// The node bounds the bytes of waiting writes, but a waiting read holds its request too.
	size := int64(proto.Size(req.(proto.Message)))
	calls, bytes := s.calls.Add(1), s.callBytes.Add(size)
	defer s.calls.Add(-1)
	defer s.callBytes.Add(-size)
	if calls > int64(s.cfg.MaxCalls) || bytes > int64(s.cfg.MaxCallBytes) {
		return nil, rpctypes.ErrGRPCRequestTooManyRequests
	}
	return s.gateCall(ctx, req, info, handle)
}

// admitStream gives a stream a context that also ends when the server stops or,
// if the client asked for that, when the leader is lost.
func (s *Server) admitStream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	parent := s.running
	if requiresLeader(stream.Context()) {
		if parent = *s.led.Load(); !s.hasLeader() {
			return rpctypes.ErrGRPCNoLeader
		}
	}
	open := &s.streams
	if info.FullMethod == pb.Lease_LeaseKeepAlive_FullMethodName {
		open = &s.keepAlives // or watchers could keep a holder from renewing
	}
	defer open.Add(-1)
	if open.Add(1) > int64(s.cfg.MaxStreams) {
		return rpctypes.ErrGRPCRequestTooManyRequests
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(parent, cancel)()
	err := handle(srv, boundStream{stream, ctx})
	if err != nil && parent.Err() != nil {
		return context.Cause(parent)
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

func (s *Server) renewLed() context.CancelCauseFunc {
	ctx, cancel := context.WithCancelCause(s.running)
	s.led.Store(&ctx)
	return cancel
}

// followLeadership ends the streams that require a leader once there has been none
// for a while, so that their clients try another member. An ordinary election is
// over sooner. When the node stops, it ends all streams.
func (s *Server) followLeadership(endLed context.CancelCauseFunc) {
	defer s.stop(rpctypes.ErrGRPCStopped)
	var timeout <-chan time.Time
	for changes := s.node.Leadership(s.running); ; {
		select {
		case now, ok := <-changes:
			if !ok {
				return
			}
			if now.Leader.Name != "" {
				timeout = nil
			} else if timeout == nil {
				timeout = time.After(s.cfg.NoLeaderTimeout)
			}
		case <-timeout:
			s.cfg.Logger.Debug("no leader; ending the client streams that require one")
			end := endLed
			endLed, timeout = s.renewLed(), nil
			end(rpctypes.ErrGRPCNoLeader)
		}
	}
}
