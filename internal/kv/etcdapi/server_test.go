package etcdapi

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestWithoutALeader(t *testing.T) {
	t.Parallel()
	ctx, members := start(t, 2, Config{Limits: member.Limits{NoLeaderTimeout: 500 * time.Millisecond, RequestTimeout: time.Second, MaxCalls: 1}})
	m, strict := members[0], clientv3.WithRequireLeader(ctx)
	testkit.Value(m.Put(ctx, "k", "v"))
	patient, impatient := testkit.Value(m.rawWatch(ctx)), testkit.Value(m.rawWatch(strict))
	create(t, impatient, &pb.WatchCreateRequest{Key: []byte("k")})
	testkit.Same(t, "stopping the other member", members[1].node.Shutdown(ctx), nil)

	testkit.Same(t, "a watch that requires a leader", second(impatient.Recv()), rpctypes.ErrGRPCNoLeader)
	testkit.Same(t, "another such watch", second(testkit.Value(m.rawWatch(strict)).Recv()), rpctypes.ErrGRPCNoLeader)
	testkit.Same(t, "a watch that does not", create(t, patient, &pb.WatchCreateRequest{Key: []byte("k")}).Created, true)
	testkit.Same(t, "a put that requires a leader", second(m.Put(strict, "k", "")), rpctypes.ErrNoLeader)
	testkit.Same(t, "a local read", pairs(testkit.Value(m.Get(ctx, "k", clientv3.WithSerializable())).Kvs...), "[k=v@2]")
	testkit.Same(t, "status", testkit.Value(m.Status(ctx, m.Endpoints()[0])).Errors, "[etcdserver: no leader]")

	waiting := make(chan error, 1)
	go func() { waiting <- second(m.Put(ctx, "k", "")) }()
	testkit.Eventually(t, "the put waiting", func() bool { return m.server.gate.InProgress(admission.Call).Count == 1 })
	testkit.Same(t, "one call too many", second(m.Put(ctx, "k", "")), rpctypes.ErrTooManyRequests)
	testkit.Same(t, "a put that does not require a leader", <-waiting, rpctypes.ErrTimeout)
	testkit.Same(t, "a linearizable read", second(m.rawKV().Range(ctx, &pb.RangeRequest{Key: []byte("k")})), rpctypes.ErrGRPCTimeout)
}

func TestWaitingRequestsAreBoundedInBytes(t *testing.T) {
	t.Parallel()
	ctx, members := start(t, 2, Config{Limits: member.Limits{MaxCallBytes: 1500}})
	m, large := members[0], strings.Repeat("x", 1000)
	for range 3 {
		testkit.Value(m.Put(ctx, "k", large))
	}
	testkit.Same(t, "stopping the other member", members[1].node.Shutdown(ctx), nil)

	waitingCtx, giveUp := context.WithCancel(ctx)
	waiting := make(chan error, 1)
	go func() { waiting <- second(m.Put(waitingCtx, "k", large)) }()
	testkit.Eventually(t, "the put waiting", func() bool { return m.server.gate.InProgress(admission.Call).Bytes > 1000 })
	testkit.Same(t, "another large put", second(m.Put(ctx, "k", large)), rpctypes.ErrTooManyRequests)
	testkit.Same(t, "a small call", second(m.Get(ctx, "k", clientv3.WithSerializable())), nil)
	giveUp()
	testkit.Same(t, "the first put", <-waiting, context.Canceled)
	testkit.Eventually(t, "its room coming back", func() bool { return m.server.gate.InProgress(admission.Call).Bytes == 0 })
}

func TestUnknownOutcomesAreNotRetriedByTheClient(t *testing.T) {
	for _, cause := range []error{context.Canceled, context.DeadlineExceeded, synod.ErrStopped, synod.ErrRemoved} {
		err := memberError(errors.Join(synod.ErrOutcomeUnknown, cause))
		testkit.Same(t, "a write", err, rpctypes.ErrGRPCTimeout)
		testkit.Same(t, "a grant's code", status.Code(unrepeatable(err)), codes.Unknown)
		testkit.Same(t, "what its caller sees", rpctypes.Error(unrepeatable(err)), rpctypes.ErrTimeout)
	}
}

func TestShutdownEndsStreamsEvenIfTheyAreNotRead(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{MaxStreams: 2})
	idle, stuck, renewals := testkit.Value(m.rawWatch(ctx)), testkit.Value(m.rawWatch(ctx)), testkit.Value(m.rawLease().LeaseKeepAlive(ctx))
	create(t, stuck, &pb.WatchCreateRequest{Key: []byte("k")})
	testkit.Eventually(t, "three streams", func() bool {
		return m.server.gate.InProgress(admission.Stream).Count+m.server.gate.InProgress(admission.KeepAlive).Count == 3
	})
	testkit.Same(t, "a fourth", second(testkit.Value(m.rawWatch(ctx)).Recv()), rpctypes.ErrGRPCRequestTooManyRequests)
	for range 20 {
		testkit.Value(m.Put(ctx, "k", strings.Repeat("x", 1<<20)))
	}
	testkit.Same(t, "shutdown", m.server.Shutdown(ctx), nil)
	testkit.Same(t, "watch", second(idle.Recv()), rpctypes.ErrGRPCStopped)
	testkit.Same(t, "keepalive", second(renewals.Recv()), rpctypes.ErrGRPCStopped)
}

func TestStreamsEndWhenTheNodeStops(t *testing.T) {
	ctx, m := startOne(t, Config{})
	stream := testkit.Value(m.rawWatch(ctx))
	create(t, stream, &pb.WatchCreateRequest{Key: []byte("k")})
	testkit.Same(t, "stopping", m.node.Shutdown(ctx), nil)
	testkit.Same(t, "watch", second(stream.Recv()), rpctypes.ErrGRPCStopped)
	testkit.Same(t, "put", second(m.Put(ctx, "k", "")), rpctypes.ErrStopped)
}
