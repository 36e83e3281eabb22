package etcdapi

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/store"
)

func (s *Server) header(revision int64) *pb.ResponseHeader {
	status := s.node.Status()
	return &pb.ResponseHeader{ClusterId: status.ClusterID, MemberId: status.Self.ID, Revision: revision, RaftTerm: status.Term}
}

// propose replicates req and returns its result.
func (s *Server) propose(ctx context.Context, req store.Request) (store.Result, error) {
	return resultOf(s.submit(ctx, store.Encode(req)))
}

// resultOf decodes the node's answer to a proposal.
func resultOf(answer []byte, err error) (store.Result, error) {
	if err != nil {
		return store.Result{}, nodeError(err)
	}
	res, err := store.DecodeResult(answer)
	return res, storeError(err)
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

// read runs fn under the node's lock. Unless it is serializable, fn sees every
// write that was acknowledged before the call.
func (s *Server) read(ctx context.Context, serializable bool, fn func()) error {
	if serializable {
		s.node.ReadLocal(fn)
		return nil
	}
	return nodeError(s.node.Read(s.deadlines.bound(ctx), fn))
}

// view returns a frozen view, as fresh as read's.
func (s *Server) view(ctx context.Context, serializable bool) (v *store.View, err error) {
	err = s.read(ctx, serializable && s.isFilled(), func() { v = s.store.View() })
	return v, err
}

func (s *Server) localView() (v *store.View) {
	s.node.ReadLocal(func() { v = s.store.View() })
	return v
}
