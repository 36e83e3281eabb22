package etcdapi

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

func (s *Server) header(revision int64) *pb.ResponseHeader {
	status := s.node.Status()
	return &pb.ResponseHeader{ClusterId: status.ClusterID, MemberId: status.Self.ID, Revision: revision, RaftTerm: status.Term}
}

func (s *Server) localHeader() *pb.ResponseHeader { return s.header(s.Member.Usage().Revision) }

// propose replicates req and returns its result.
func (s *Server) propose(ctx context.Context, req store.Request) (store.Result, error) {
	res, err := member.ResultOf(s.submit(ctx, store.Encode(req)))
	return res, memberError(err)
}

// submit proposes cmd under the call's tag, if it has one.
func (s *Server) submit(ctx context.Context, cmd []byte) ([]byte, error) {
	call, tagged := ctx.Value(taggedCallKey{}).(*taggedCall)
	if !tagged {
		return s.node.Propose(s.deadlines.bound(ctx), cmd)
	}
	answer, err := s.proposeReserved(ctx, call.id, cmd)
	call.decided = err == nil || errors.Is(err, synod.ErrResultLost)
	return answer, err
}

// catchUp waits until this member has applied all that was acknowledged before the call.
func (s *Server) catchUp(ctx context.Context) error {
	return memberError(s.node.Read(s.deadlines.bound(ctx), func() {}))
}

// barrier is catchUp for the calls that are served in quarantine.
func (s *Server) barrier(ctx context.Context) error {
	return memberError(s.Member.Barrier(s.deadlines.bound(ctx)))
}

// view returns a frozen view. Unless it is serializable, it has every write that was
// acknowledged before the call.
func (s *Server) view(ctx context.Context, serializable bool) (*store.View, error) {
	if serializable && s.Member.Synced() {
		return s.Member.LocalView(), nil
	}
	v, err := s.Member.View(s.deadlines.bound(ctx))
	return v, memberError(err)
}
