package member

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/reserved"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// Propose replicates req and returns its result.
func (s *Session) Propose(ctx context.Context, req store.Request) (store.Result, error) {
	return calls.ResultOf(s.Submit(ctx, store.Encode(req)))
}

// Submit proposes cmd under the call's tag, if it has one.
func (s *Session) Submit(ctx context.Context, cmd []byte) ([]byte, error) {
	tag := tagOf(ctx)
	if tag == nil {
		return s.Member.Node.Propose(s.Bound(ctx), cmd)
	}
	answer, err := reserved.Propose(s.Bound(ctx), s.Member.Node, tag.ID, cmd)
	tag.Decided = err == nil || errors.Is(err, synod.ErrResultLost)
	return answer, err
}

// A Tag makes a write run once, however often and wherever it is sent.
type Tag struct {
	ID      string // of an [apply.Turn]
	Decided bool   // the log has given its result
}

type tagKey struct{}

// WithTag returns the context of a call that proposes one command, under tag.
func WithTag(ctx context.Context, tag *Tag) context.Context {
	return context.WithValue(ctx, tagKey{}, tag)
}

func tagOf(ctx context.Context) *Tag {
	tag, _ := ctx.Value(tagKey{}).(*Tag)
	return tag
}

// Ticket returns the log time for a turn. It goes through the log, since log time stands still between batches.
func (s *Session) Ticket(ctx context.Context) (time.Duration, error) {
	answer, err := reserved.Propose(s.Bound(ctx), s.Member.Node, apply.TicketID, nil)
	if err != nil {
		return 0, err
	}
	return apply.ReadTicket(answer), nil
}

// errReplyAbandoned ends a call whose write stands. So it says that the write may have, and a tagged one is sent again.
var errReplyAbandoned = fmt.Errorf("%w: the call ended before its reply was read", synod.ErrOutcomeUnknown)

// A Proposer has the cluster apply a command.
type Proposer func(ctx context.Context, cmd []byte) ([]byte, error)

// An Outcome is an operation's whole result, and what its reply may take of the budget.
// The caller releases that once the reply is sent.
type Outcome struct {
	store.Result
	Share *Share
}

// Transact has op applied by propose, which is Submit unless the wait is to have no bound.
// It reads whatever of the result applying has left out. cmd is op, encoded.
func (s *Session) Transact(ctx context.Context, op store.Op, cmd []byte, propose Proposer) (out Outcome, err error) {
	res, reply, err := s.Member.transact(ctx, op, cmd, propose)
	if err != nil || reply == nil {
		return Outcome{Result: res}, err
	}
	serving := s.Member.Node.Serving()
	interrupt := func() error {
		if ctx.Err() != nil || serving.Err() != nil {
			return errReplyAbandoned
		}
		return nil
	}
	weight, err := reply.Weigh(interrupt)
	if err != nil {
		return out, err
	}
	if out.Share, err = s.Replies.Reserve(ctx, weight); err != nil {
		return out, err
	}
	if out.Result, err = reply.Build(interrupt); err != nil {
		out.Share.Release()
	}
	if errors.Is(err, store.ErrResultTooLarge) {
		err = calls.FromStore(err)
	}
	return out, err
}

// transact returns a Reply in place of a result of which applying has left part out.
func (m *Member) transact(ctx context.Context, op store.Op, cmd []byte, propose Proposer) (store.Result, *store.Reply, error) {
	if err := m.vet(op); err != nil {
		return store.Result{}, nil, err
	}
	if !store.Reads(op) {
		res, err := calls.ResultOf(propose(ctx, cmd))
		return res, nil, err
	}
	hold, stripped := m.hold.Load(), m.mustStrip(op, tagOf(ctx) != nil)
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
	res, err := calls.ResultOf(answer, err)
	if errors.Is(err, store.ErrOutline) || err == nil && stripped {
		reply, err := m.reply(hold, op, res)
		return store.Result{}, reply, err
	}
	return res, nil, err
}

func (m *Member) reply(hold *store.Hold, op store.Op, outline store.Result) (reply *store.Reply, err error) {
	m.Node.ReadLocal(func() { reply, err = m.store.Reply(hold, op, outline) })
	return reply, calls.FromStore(err)
}

// boundsCost reports whether applying a command is known to bound its own cost.
func (m *Member) boundsCost() bool { return m.Node.Status().ClusterVersion >= int(version.V2) }

// vet refuses what would cost too much, where applying it would not.
func (m *Member) vet(op store.Op) (err error) {
	if store.NeedsVetting(op) && !m.boundsCost() {
		err = m.LocalView().Vet(op)
	}
	return calls.FromStore(err)
}

// mustStrip reports whether to keep op's reads out of the log. A tagged write keeps
// light ones, since a member of the last release recognises no other form of it.
func (m *Member) mustStrip(op store.Op, tagged bool) bool {
	if m.boundsCost() {
		return false
	}
	light := false
	if tagged {
		m.Node.ReadLocal(func() { light = m.store.Peek().Light(op) })
	}
	return !light
}
