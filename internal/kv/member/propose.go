package member

import (
	"context"
	"errors"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/reserved"
	"github.com/synod/synod/internal/kv/store"
)

// Propose replicates req and returns its result.
func (s *Session) Propose(ctx context.Context, req store.Request) (store.Result, error) {
	return ResultOf(s.Submit(ctx, store.Encode(req)))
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
