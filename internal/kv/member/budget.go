package member

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/calls"
)

// A Client is whom a reply is for.
type Client = admission.Client

// A Share is one reply's part of the budget.
type Share = admission.Share

// A ReplyBudget is an [admission.Budget] for goroutines, on the real clock.
type ReplyBudget struct {
	*admission.Budget
	clientOf func(call context.Context) Client
}

func newReplyBudget(timeout time.Duration, clientOf func(context.Context) Client) *ReplyBudget {
	timer := func(d time.Duration, fn func()) (stop func()) {
		t := time.AfterFunc(d, fn)
		return func() { t.Stop() }
	}
	return &ReplyBudget{admission.NewBudget(admission.DefaultBudgetLimits(timeout), new(sync.Mutex), timer), clientOf}
}

// Reserve waits until there is room for a reply to a call.
func (b *ReplyBudget) Reserve(call context.Context, bytes int64) (*Share, error) {
	if b.IsFree(bytes) {
		return nil, nil
	}
	share, err := b.Budget.Reserve(replier{call, b.clientOf(call), make(chan struct{})}, bytes)
	if errors.Is(err, admission.ErrNoRoom) {
		return nil, synod.ErrResultLost
	}
	return share, err
}

// A replier is an [admission.Caller].
type replier struct {
	call   context.Context
	client Client
	woken  chan struct{}
}

func (r replier) Client() Client { return r.client }

func (r replier) Wake() { close(r.woken) }

func (r replier) Await() error {
	select {
	case <-r.woken:
	case <-r.call.Done():
	}
	if r.call.Err() != nil {
		return calls.ErrReplyAbandoned
	}
	return nil
}
