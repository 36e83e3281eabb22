package member

import (
	"context"
	"errors"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/reserved"
	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

type tagKey struct{}

// WithTag returns the context of a call that proposes one command, under tag.
func WithTag(ctx context.Context, tag *calls.Tag) context.Context {
	return context.WithValue(ctx, tagKey{}, tag)
}

// Call returns the call that ctx belongs to, with its identity, its tag if it has one, and with a bound on its wait for the cluster.
func (s *Session) Call(ctx context.Context) calls.Call {
	call := s.Member.Call(ctx)
	call.Proposing = s.Bound(ctx)
	call.Tag, _ = ctx.Value(tagKey{}).(*calls.Tag)
	return call
}

// Call returns the call that ctx belongs to, with its identity. It waits for as long as ctx lasts.
func (m *Member) Call(ctx context.Context) calls.Call {
	return calls.Call{Member: m.Port(), Context: ctx, Proposing: ctx, Identity: IdentityOf(ctx)}
}

// Tick brings log time up to date. That needs no caller.
func (s *Session) Tick(ctx context.Context) error {
	_, err := calls.ResultOf(s.Member.Port().Propose(s.Bound(ctx), "", &store.Tick{}))
	return err
}

// Propose replicates req and returns its result.
func (s *Session) Propose(ctx context.Context, req store.Request) (store.Result, error) {
	return s.Call(ctx).Propose(req)
}

// Ticket returns the log time for a turn. It goes through the log, since log time stands still between batches.
func (s *Session) Ticket(ctx context.Context) (time.Duration, error) {
	answer, err := reserved.Propose(s.Bound(ctx), s.Member.Node, apply.TicketID, nil)
	if err != nil {
		return 0, err
	}
	return apply.ReadTicket(answer), nil
}

// Transact is [calls.Call.Transact] within the session's budget for replies.
func (s *Session) Transact(ctx context.Context, op store.Op) (Outcome, error) {
	var out Outcome
	res, err := s.Call(ctx).Transact(op, func(w store.Weight) error { return out.Reserve(ctx, s.Replies, w) })
	if errors.Is(err, admission.ErrNoRoom) {
		err = synod.ErrResultLost
	}
	return out.with(res, err)
}
