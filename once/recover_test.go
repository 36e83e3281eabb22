package once_test

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/once"
)

// succeed puts a cluster that is recovered from a sole member in its place. As after
// a restore from a file, that has the store and no request ids.
func (c *cluster) succeed(ctx context.Context) {
	testkit.Value(0, errors.Join(c.servers[0].Shutdown(ctx), c.servers[0].Member.Shutdown(ctx)))
	st, dir, peer, clients := store.New(), filepath.Join(c.dir, "successor"), listen(), listen()
	found := testkit.Value(synod.Recover(ctx, filepath.Join(c.dir, "n0"), st))
	testkit.Value(0, synod.Restore(dir, synod.Seed{State: store.Successor{View: st.View()}, Time: found.Time, Dated: true}))
	st = store.New()
	node := testkit.Value(synod.Start(synod.Config{Name: "n0", Dir: dir, Peers: []synod.Peer{{Name: "n0", Addr: peer.Addr().String()}}, Listeners: []net.Listener{peer}}, st))
	server := etcdapi.New(member.New(node, st, member.Maintenance{}, nil), etcdapi.Config{})
	go func() { _ = server.Serve(clients) }()
	c.endpoints[0], c.nodes[0], c.servers[0] = clients.Addr().String(), node, server
}

func TestARetryThatOutlivesItsClusterDoesNotRunAgain(t *testing.T) {
	t.Parallel()
	ctx, c := start(t, 1)
	var client *clientv3.Client
	recovered := false
	client = connect(t, []string{c.endpoints[0]}, loseFirstReplies(func(attempt context.Context, _ string, send sender) error {
		if !recovered {
			c.succeed(ctx)
			client.SetEndpoints(c.endpoints...)
			recovered = true
		}
		return send(attempt)
	}))
	_, err := client.Put(ctx, "k", "v")
	testkit.Same(t, "the error", err, once.ErrOutcomeUnknown)
	testkit.Same(t, "runs", version(ctx, client, "k"), 1)
}
