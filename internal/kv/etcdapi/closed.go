package etcdapi

import (
	"context"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Closed returns the refusal that clients get because authentication is off, if they get one: see [Auth].
// It goes by what the member has applied, so one that has no data yet is closed too.
func (s *backend) Closed() error {
	reason := s.cfg.Auth.KeepOn
	switch state := s.Member.Auth(); {
	case state.Enabled():
		return nil
	case reason == "" && state.IsInitial():
		reason = s.cfg.Auth.NeedUsers
	}
	if reason == "" {
		return nil
	}
	return status.Error(codes.FailedPrecondition, "synod: this member serves no client while authentication is off: "+reason)
}

// awaitOpen catches up before it refuses, as the member may be yet to learn that authentication is on.
func (s *backend) awaitOpen(ctx context.Context) error {
	if s.Closed() == nil {
		return nil
	}
	if err := s.CatchUp(ctx); err != nil {
		return memberError(err)
	}
	return s.Closed()
}

// whileOpen guards a route that does not pass through gRPC.
func (s *backend) whileOpen(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.awaitOpen(r.Context()); err != nil {
			http.Error(w, status.Convert(err).Message(), http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// A closingStream passes no message while the server is closed. Its client would otherwise
// gain every right when another member is told to turn authentication off.
type closingStream struct {
	grpc.ServerStream
	closed func() error
}

func (s closingStream) SendMsg(m any) error {
	if err := s.closed(); err != nil {
		if reply, ok := m.(*encoded); ok {
			reply.share.Release()
		}
		return err
	}
	return s.ServerStream.SendMsg(m)
}

func (s closingStream) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	return s.closed()
}
