package etcdapi

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// maxMessageBytes is the default.
const maxMessageBytes = DefaultMaxRequestBytes + messageSlack

// A testMember is a real node with a server, and a client of that server alone.
type testMember struct {
	*clientv3.Client
	node   *synod.Node
	store  *store.Store
	server *Server
}

// The raw clients neither check requests nor retry them.
func (m testMember) rawKV() pb.KVClient       { return pb.NewKVClient(m.ActiveConnection()) }
func (m testMember) rawLease() pb.LeaseClient { return pb.NewLeaseClient(m.ActiveConnection()) }
func (m testMember) rawWatch(ctx context.Context) (pb.Watch_WatchClient, error) {
	return pb.NewWatchClient(m.ActiveConnection()).Watch(ctx)
}

func listen() net.Listener { return testkit.Value(net.Listen("tcp", "127.0.0.1:0")) }

// bounded returns a context that outlasts the cleanups which are added after it.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// start runs a cluster on loopback, and returns a context that bounds the test.
func start(t *testing.T, size int, cfg Config, settings ...member.Maintenance) (context.Context, []testMember) {
	ctx := bounded(t)
	var peers []synod.Peer
	var listeners []net.Listener
	for i := range size {
		listeners = append(listeners, listen())
		peers = append(peers, synod.Peer{Name: fmt.Sprint("n", i+1), Addr: listeners[i].Addr().String()})
	}
	var members []testMember
	for i, peer := range peers {
		nodeCfg := synod.Config{Name: peer.Name, Dir: t.TempDir(), Peers: peers, Listeners: listeners[i : i+1], ElectionTimeout: 150 * time.Millisecond}
		members = append(members, startMember(ctx, t, nodeCfg, cfg, settings...))
	}
	for _, m := range members {
		testkit.Same(t, "ready", m.node.Ready(ctx), nil)
	}
	return ctx, members
}

func startMember(ctx context.Context, t *testing.T, nodeCfg synod.Config, cfg Config, settings ...member.Maintenance) testMember {
	l, st := listen(), store.New()
	nodeCfg.ClientAddrs = []string{"http://" + l.Addr().String()}
	m := testMember{node: testkit.Value(synod.Start(nodeCfg, st)), store: st}
	m.server = New(member.New(m.node, st, cmp.Or(settings...), nodeCfg.Logger), cfg)
	served := make(chan error, 1)
	go func() { served <- m.server.Serve(l) }()
	m.Client = testkit.Value(clientv3.New(clientv3.Config{Endpoints: nodeCfg.ClientAddrs, Logger: zap.NewNop(), MaxCallSendMsgSize: 8 << 20}))
	t.Cleanup(func() {
		_ = m.Close() // it reports its own cancellation
		testkit.Same(t, "stopping", []error{m.server.Shutdown(ctx), <-served, m.server.Member.Shutdown(ctx)}, []error{nil, nil, nil})
	})
	return m
}

func startOne(t *testing.T, cfg Config) (context.Context, testMember) {
	ctx, members := start(t, 1, cfg)
	return ctx, members[0]
}
