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
	"github.com/synod/synod/internal/kv/member"
)

func TestWithoutALeader(t *testing.T) {
	t.Parallel()
	ctx, members := start(t, 2, Config{Limits: member.Limits{NoLeaderTimeout: 500 * time.Millisecond, RequestTimeout: time.Second, MaxCalls: 1}})
	m, strict := members[0], clientv3.WithRequireLeader(ctx)
	must(m.Put(ctx, "k", "v"))
	patient, impatient := must(m.rawWatch(ctx)), must(m.rawWatch(strict))
	create(t, impatient, &pb.WatchCreateRequest{Key: []byte("k")})
	same(t, "stopping the other member", members[1].node.Shutdown(ctx), nil)

	same(t, "a watch that requires a leader", second(impatient.Recv()), rpctypes.ErrGRPCNoLeader)
	same(t, "another such watch", second(must(m.rawWatch(strict)).Recv()), rpctypes.ErrGRPCNoLeader)
	same(t, "a watch that does not", create(t, patient, &pb.WatchCreateRequest{Key: []byte("k")}).Created, true)
	same(t, "a put that requires a leader", second(m.Put(strict, "k", "")), rpctypes.ErrNoLeader)
	same(t, "a local read", pairs(must(m.Get(ctx, "k", clientv3.WithSerializable())).Kvs...), "[k=v@2]")
	same(t, "status", must(m.Status(ctx, m.Endpoints()[0])).Errors, "[etcdserver: no leader]")

	waiting := make(chan error, 1)
	go func() { waiting <- second(m.Put(ctx, "k", "")) }()
	eventually(ctx, t, "the put waiting", func() bool { return m.server.Calls.Count.Load() == 1 })
	same(t, "one call too many", second(m.Put(ctx, "k", "")), rpctypes.ErrTooManyRequests)
	same(t, "a put that does not require a leader", <-waiting, rpctypes.ErrTimeout)
	same(t, "a linearizable read", second(m.rawKV().Range(ctx, &pb.RangeRequest{Key: []byte("k")})), rpctypes.ErrGRPCTimeout)
}

func TestWaitingRequestsAreBoundedInBytes(t *testing.T) {
	t.Parallel()
	ctx, members := start(t, 2, Config{Limits: member.Limits{MaxCallBytes: 1500}})
	m, large := members[0], strings.Repeat("x", 1000)
	for range 3 {
		must(m.Put(ctx, "k", large))
	}
	same(t, "stopping the other member", members[1].node.Shutdown(ctx), nil)

	waitingCtx, giveUp := context.WithCancel(ctx)
	waiting := make(chan error, 1)
	go func() { waiting <- second(m.Put(waitingCtx, "k", large)) }()
	eventually(ctx, t, "the put waiting", func() bool { return m.server.Calls.Bytes.Load() > 1000 })
	same(t, "another large put", second(m.Put(ctx, "k", large)), rpctypes.ErrTooManyRequests)
	same(t, "a small call", second(m.Get(ctx, "k", clientv3.WithSerializable())), nil)
	giveUp()
	same(t, "the first put", <-waiting, context.Canceled)
	eventually(ctx, t, "its room coming back", func() bool { return m.server.Calls.Bytes.Load() == 0 })
}

func TestUnknownOutcomesAreNotRetriedByTheClient(t *testing.T) {
	for _, cause := range []error{context.Canceled, context.DeadlineExceeded, synod.ErrStopped, synod.ErrRemoved} {
		err := memberError(errors.Join(synod.ErrOutcomeUnknown, cause))
		same(t, "a write", err, rpctypes.ErrGRPCTimeout)
		same(t, "a grant's code", status.Code(unrepeatable(err)), codes.Unknown)
		same(t, "what its caller sees", rpctypes.Error(unrepeatable(err)), rpctypes.ErrTimeout)
	}
}

func TestShutdownEndsStreamsEvenIfTheyAreNotRead(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{MaxStreams: 2})
	idle, stuck, renewals := must(m.rawWatch(ctx)), must(m.rawWatch(ctx)), must(m.rawLease().LeaseKeepAlive(ctx))
	create(t, stuck, &pb.WatchCreateRequest{Key: []byte("k")})
	eventually(ctx, t, "three streams", func() bool {
		return m.server.admission.streams.Count.Load()+m.server.admission.keepAlives.Count.Load() == 3
	})
	same(t, "a fourth", second(must(m.rawWatch(ctx)).Recv()), rpctypes.ErrGRPCRequestTooManyRequests)
	for range 20 {
		must(m.Put(ctx, "k", strings.Repeat("x", 1<<20)))
	}
	same(t, "shutdown", m.server.Shutdown(ctx), nil)
	same(t, "watch", second(idle.Recv()), rpctypes.ErrGRPCStopped)
	same(t, "keepalive", second(renewals.Recv()), rpctypes.ErrGRPCStopped)
}

func TestStreamsEndWhenTheNodeStops(t *testing.T) {
	ctx, m := startOne(t, Config{})
	stream := must(m.rawWatch(ctx))
	create(t, stream, &pb.WatchCreateRequest{Key: []byte("k")})
	same(t, "stopping", m.node.Shutdown(ctx), nil)
	same(t, "watch", second(stream.Recv()), rpctypes.ErrGRPCStopped)
	same(t, "put", second(m.Put(ctx, "k", "")), rpctypes.ErrStopped)
}
