package etcdapi

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// A proposer has the cluster apply a command.
type proposer func(ctx context.Context, cmd []byte) ([]byte, error)

// An outcome is an operation's whole result, and what its reply may take of the budget.
type outcome struct {
	store.Result
	share *share // nil if the reply is small
}

// transact has op applied, and reads whatever of its result applying has left out. cmd is op, encoded.
func (s *Server) transact(ctx context.Context, op store.Op, cmd []byte, propose proposer) (outcome, error) {
	w := member.Write{Op: op, Command: cmd, Tagged: ctx.Value(taggedCallKey{}) != nil}
	res, reply, err := s.Member.Transact(ctx, w, propose)
	if err != nil || reply == nil {
		return outcome{Result: res}, memberError(err)
	}
	return s.complete(ctx, reply)
}

// complete builds a reply, once the budget has room for it.
func (s *Server) complete(ctx context.Context, reply *store.Reply) (out outcome, err error) {
	// The write stands, so the error is one that says it may have. A tagged write is then sent again.
	serving := s.node.Serving()
	interrupt := func() error {
		if ctx.Err() != nil || serving.Err() != nil {
			return rpctypes.ErrGRPCTimeout
		}
		return nil
	}
	weight, err := reply.Weigh(interrupt)
	if err != nil {
		return out, err
	}
	if out.share, err = s.budget.reserve(ctx, weight); err != nil {
		return out, err
	}
	if out.Result, err = reply.Build(interrupt); err != nil {
		out.share.release()
	}
	if errors.Is(err, store.ErrResultTooLarge) {
		err = errResultLost
	}
	return out, err
}
