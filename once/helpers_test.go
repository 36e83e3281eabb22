package once_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/once"
)

func listen() net.Listener { return testkit.Value(net.Listen("tcp", "127.0.0.1:0")) }

// A cluster is real members in this process.
type cluster struct {
	dir       string
	endpoints []string
	nodes     []*synod.Node
	servers   []*etcdapi.Server
	stores    []*store.Store
}

func newCluster(size int) *cluster { return newClusterOf(size, auth.Initial(), member.AuthSettings{}) }

func newClusterOf(size int, users *auth.State, settings member.AuthSettings) *cluster {
	c := &cluster{dir: testkit.Value(os.MkdirTemp("", "synod-once"))}
	var peers []synod.Peer
	var listeners []net.Listener
	for i := range size {
		listeners = append(listeners, listen())
		peers = append(peers, synod.Peer{Name: fmt.Sprint("n", i), Addr: listeners[i].Addr().String()})
	}
	for i, p := range peers {
		st, l := store.New(), listen()
		st.UseAuth(users)
		node := testkit.Value(synod.Start(synod.Config{Name: p.Name, Dir: filepath.Join(c.dir, p.Name), Peers: peers, Listeners: listeners[i : i+1]}, st))
		server := etcdapi.New(member.New(node, st, member.Maintenance{}, nil), etcdapi.Config{Auth: etcdapi.Auth{AuthSettings: settings}})
		go func() { _ = server.Serve(l) }()
		c.endpoints, c.nodes, c.servers = append(c.endpoints, l.Addr().String()), append(c.nodes, node), append(c.servers, server)
		c.stores = append(c.stores, st)
	}
	return c
}

func (c *cluster) stop() {
	for i := range c.nodes {
		testkit.Value(0, errors.Join(c.servers[i].Shutdown(context.Background()), c.servers[i].Member.Shutdown(context.Background())))
	}
	testkit.Value(0, os.RemoveAll(c.dir))
}

func exampleCluster() (endpoints []string, stop func()) {
	c := newCluster(1)
	return c.endpoints, c.stop
}

// start runs a cluster, and returns a context that bounds the test.
func start(t *testing.T, size int) (context.Context, *cluster) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	c := newCluster(size)
	t.Cleanup(c.stop)
	for _, node := range c.nodes {
		testkit.Value(0, node.Ready(ctx))
	}
	return ctx, c
}

// A meddler stands between package once and the network. It calls send to let an
// attempt through.
type meddler func(ctx context.Context, method string, send func(context.Context, ...grpc.CallOption) error) error

func connect(t *testing.T, endpoints []string, meddle meddler) *clientv3.Client {
	return connectWith(t, clientv3.Config{Endpoints: endpoints}, meddle)
}

func connectWith(t *testing.T, config clientv3.Config, meddle meddler) *clientv3.Client {
	options := once.DialOptions()
	if meddle != nil {
		options = append(options, grpc.WithChainUnaryInterceptor(
			func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
				return meddle(ctx, method, func(ctx context.Context, more ...grpc.CallOption) error {
					return invoke(ctx, method, req, reply, conn, append(more, opts...)...)
				})
			}))
	}
	config.Logger, config.DialOptions = zap.NewNop(), options
	client := testkit.Value(clientv3.New(config))
	t.Cleanup(func() { _ = client.Close() })
	return client
}
