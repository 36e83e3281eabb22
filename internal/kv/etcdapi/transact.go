package etcdapi

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/version"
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
	if err := s.vet(op); err != nil {
		return outcome{}, err
	}
	if !store.Reads(op) {
		res, err := resultOf(propose(ctx, cmd))
		return outcome{Result: res}, err
	}
	hold, stripped := s.hold.Load(), s.mustStrip(ctx, op)
	attempt := func() ([]byte, error) {
		if stripped {
			return propose(ctx, store.Encode(store.Strip(op)))
		}
		return propose(ctx, cmd)
	}
	answer, err := attempt()
	if errors.Is(err, synod.ErrIDReused) {
		// The tag may have run in the other form, from another member or at another version.
		stripped = !stripped
		answer, err = attempt()
	}
	if err != nil {
		return outcome{}, nodeError(err)
	}
	res, err := store.DecodeResult(answer)
	if errors.Is(err, store.ErrOutline) || err == nil && stripped {
		return s.complete(ctx, hold, op, res)
	}
	return outcome{Result: res}, storeError(err)
}

// boundsCost reports whether applying a command is known to bound its own cost.
func (s *Server) boundsCost() bool { return s.node.Status().ClusterVersion >= int(version.V2) }

// vet refuses what would cost too much, where applying it would not.
func (s *Server) vet(op store.Op) (err error) {
	if store.NeedsVetting(op) && !s.boundsCost() {
		err = s.localView().Vet(op)
	}
	return storeError(err)
}

// mustStrip reports whether to keep op's reads out of the log. A tagged write keeps
// light ones, since a member of the last release recognises no other form of it.
func (s *Server) mustStrip(ctx context.Context, op store.Op) bool {
	if s.boundsCost() {
		return false
	}
	light := false
	if ctx.Value(taggedCallKey{}) != nil {
		s.node.ReadLocal(func() { light = s.store.Peek().Light(op) })
	}
	return !light
}

// complete fills in an outline, once the budget has room for the reply.
func (s *Server) complete(ctx context.Context, hold *store.Hold, op store.Op, outline store.Result) (out outcome, err error) {
	var reply *store.Reply
	s.node.ReadLocal(func() { reply, err = s.store.Reply(hold, op, outline) })
	if err != nil {
		return out, storeError(err)
	}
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
