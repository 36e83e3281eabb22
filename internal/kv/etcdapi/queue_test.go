package etcdapi

import (
	"context"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/kv/calls"
	cpb "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

// A lockCall is a call of Lock that may still be waiting.
type lockCall struct {
	reply  cpb.LockResponse
	done   chan error
	cancel context.CancelFunc
}

// askLock returns once the call has put its key, or has failed.
func (m testMember) askLock(ctx context.Context, t *testing.T, lease clientv3.LeaseID) *lockCall {
	revision := func() int64 { return testkit.Value(m.Get(ctx, "lock")).Header.Revision }
	c, before := &lockCall{done: make(chan error, 1)}, revision()
	call, cancel := context.WithCancel(ctx)
	c.cancel = cancel
	go func() {
		c.done <- m.ActiveConnection().Invoke(call, "/v3lockpb.Lock/Lock", &cpb.LockRequest{Name: []byte("lock"), Lease: int64(lease)}, &c.reply)
	}()
	testkit.Eventually(t, "the call's key", func() bool { return len(c.done) > 0 || revision() > before })
	return c
}

func (m testMember) newLease(ctx context.Context) clientv3.LeaseID {
	return testkit.Value(m.Grant(ctx, 600)).ID
}

func (m testMember) queueLength(ctx context.Context) int64 {
	return testkit.Value(m.Get(ctx, "lock/", clientv3.WithPrefix())).Count
}

func TestAWaiterWhoseLeaseEndsGetsNoLock(t *testing.T) {
	ctx, m := startOne(t, Config{})
	first, doomed := m.newLease(ctx), m.newLease(ctx)
	holder := m.askLock(ctx, t, first)
	testkit.Same(t, "the first call", <-holder.done, nil)
	waiter, last := m.askLock(ctx, t, doomed), m.askLock(ctx, t, m.newLease(ctx))
	testkit.Value(m.Revoke(ctx, doomed))
	testkit.Same(t, "the waiter", <-waiter.done, errPlaceLost)

	released := testkit.Value(m.Revoke(ctx, first)).Header.Revision
	testkit.Same(t, "the last call", <-last.done, nil)
	testkit.Same(t, "tokens", []bool{holder.reply.Header.Revision < released, last.reply.Header.Revision >= released}, "[true true]")
}

func TestAWaiterOutlastsTheTimeoutAndStarvesNobody(t *testing.T) {
	ctx, m := startOne(t, Config{MaxStreams: 4, Limits: member.Limits{MaxCalls: 1, RequestTimeout: time.Second}})
	first := m.newLease(ctx)
	testkit.Same(t, "the first call", <-m.askLock(ctx, t, first).done, nil)
	waiter := m.askLock(ctx, t, m.newLease(ctx))
	m.askLock(ctx, t, m.newLease(ctx))
	testkit.Same(t, "one waiter too many", <-m.askLock(ctx, t, m.newLease(ctx)).done, rpctypes.ErrGRPCRequestTooManyRequests)
	testkit.Value(m.KeepAliveOnce(ctx, first))

	<-m.server.Bound(context.Background()).Done()
	testkit.Value(m.Revoke(ctx, first))
	testkit.Same(t, "the waiter", <-waiter.done, nil)
}

func TestAWaiterThatEndsLeavesNoKey(t *testing.T) {
	ctx, members := start(t, 3, Config{})
	m, other := members[0], members[1]
	testkit.Same(t, "the first call", <-m.askLock(ctx, t, m.newLease(ctx)).done, nil)
	m.askLock(ctx, t, m.newLease(ctx)).cancel()
	testkit.Eventually(t, "the key withdrawn", func() bool { return m.queueLength(ctx) == 1 })

	waiter := m.askLock(ctx, t, m.newLease(ctx))
	testkit.Same(t, "shutdown", m.server.Shutdown(ctx), nil)
	testkit.Same(t, "the waiter", <-waiter.done, rpctypes.ErrGRPCStopped)
	testkit.Eventually(t, "the key withdrawn", func() bool { return other.queueLength(ctx) == 1 })
}

// A client that loses its member asks again with the same lease. Either call may
// be the one that is given up, and at any time.
func TestAnAbandonedCallDoesNotUndoItsTwin(t *testing.T) {
	ctx, m := startOne(t, Config{})
	for _, order := range []string{"abandoned first", "abandoned second", "abandoned after the grant"} {
		lease, blocker := m.newLease(ctx), m.newLease(ctx)
		testkit.Same(t, "the blocker", <-m.askLock(ctx, t, blocker).done, nil)
		var withdraw func()
		if order == "abandoned first" {
			withdraw = m.abandonLock(ctx, t, lease)
		}
		kept := m.askLock(ctx, t, lease)
		if order == "abandoned second" {
			withdraw = m.abandonLock(ctx, t, lease)
		}
		testkit.Value(m.Revoke(ctx, blocker))
		testkit.Same(t, order, <-kept.done, nil)
		if order == "abandoned after the grant" {
			withdraw = m.abandonLock(ctx, t, lease)
		}
		withdraw()
		testkit.Same(t, order, m.queueLength(ctx), 1)
		testkit.Value(m.Revoke(ctx, lease))
	}
}

// stalling holds a call up once its put has been applied.
type stalling struct {
	calls.Member
	stall func()
}

func (m stalling) Propose(ctx calls.Context, id string, req store.Request) ([]byte, error) {
	answer, err := m.Member.Propose(ctx, id, req)
	if res, _ := calls.ResultOf(answer, err); res.Succeeded {
		m.stall()
	}
	return answer, err
}

// abandonLock makes a call that puts its key and is given up. It goes on only at withdraw.
func (m testMember) abandonLock(ctx context.Context, t *testing.T, lease clientv3.LeaseID) (withdraw func()) {
	abandoned, cancel := context.WithCancel(ctx)
	resume, done := make(chan struct{}), make(chan error)
	call := calls.Call{Member: stalling{m.server.Member.Port(), func() { cancel(); <-resume }}, Context: abandoned, Proposing: ctx}
	go func() {
		_, _, err := call.Acquire([]byte("lock"), nil, int64(lease))
		done <- err
	}()
	<-abandoned.Done()
	return func() {
		close(resume)
		testkit.Same(t, "the abandoned call", <-done, context.Canceled)
	}
}
