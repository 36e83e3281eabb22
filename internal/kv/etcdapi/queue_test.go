package etcdapi

import (
	"context"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	cpb "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
	"github.com/synod/synod/internal/kv/member"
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
	q := newQueues(kvService{backend: m.server.backend, counts: &countCache{}})
	for _, order := range []string{"abandoned first", "abandoned second", "abandoned after the grant"} {
		lease := m.newLease(ctx)
		join := func() *place { return testkit.Value(q.join(ctx, []byte("lock"), nil, int64(lease))) }
		blocker := m.newLease(ctx)
		testkit.Same(t, "the blocker", <-m.askLock(ctx, t, blocker).done, nil)
		kept, abandoned := join(), join()
		if order == "abandoned first" {
			kept, abandoned = abandoned, kept
		}
		testkit.Value(m.Revoke(ctx, blocker))
		testkit.Same(t, order, q.awaitHead(ctx, kept), nil)
		if order == "abandoned after the grant" {
			abandoned = join()
		}
		q.withdraw(ctx, abandoned)
		testkit.Same(t, order, m.queueLength(ctx), 1)
		testkit.Value(m.Revoke(ctx, lease))
	}
}
