package member

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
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

// eventsOverdue is short, since watchers wait for each other until then.
const eventsOverdue = time.Second

// newBudgets heeds the limit that Go's collector has, which is the container's unless the operator has set one.
func newBudgets(timeout time.Duration, clientOf func(context.Context) Client) (replies, events *ReplyBudget) {
	limits := admission.DefaultBudgetLimits(timeout, debug.SetMemoryLimit(-1))
	replies = newReplyBudget(limits, clientOf)
	limits.Overdue = min(limits.Overdue, eventsOverdue)
	return replies, newReplyBudget(limits, clientOf)
}

func newReplyBudget(limits admission.BudgetLimits, clientOf func(context.Context) Client) *ReplyBudget {
	timer := func(d time.Duration, fn func()) (stop func()) {
		t := time.AfterFunc(d, fn)
		return func() { t.Stop() }
	}
	return &ReplyBudget{admission.NewBudget(limits, new(sync.Mutex), timer), clientOf}
}

// Reserve waits until there is room for a reply to a call.
func (b *ReplyBudget) Reserve(call context.Context, w store.Weight) (*Share, error) {
	if b.IsFree(w) {
		return nil, nil
	}
	return b.Budget.Reserve(replier{call, b.clientOf(call), make(chan struct{})}, w)
}

// An Outcome is an operation's whole result, and what its reply may take of the budget.
// The caller releases that once the reply is sent.
type Outcome struct {
	store.Result
	Share *Share
}

// Reserve is a [store.Admit], given the first two arguments.
func (o *Outcome) Reserve(call context.Context, b *ReplyBudget, w store.Weight) (err error) {
	o.Share, err = b.Reserve(call, w)
	return err
}

// with completes an outcome for which room may have been reserved.
func (o *Outcome) with(res store.Result, err error) (Outcome, error) {
	if o.Result = res; err != nil {
		o.Share.Release()
	}
	return *o, err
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
