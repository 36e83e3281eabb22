package synod_test

import (
	"context"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/testing/testkit"
)

// The tests that need only exported names are in internal/testing/library.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestShutdownSealsAfterAFailedLeadershipTransfer(t *testing.T) {
	ctx, dir := testkit.Bounded(t), t.TempDir()
	var configs []synod.Config
	var peers []synod.Peer
	for _, name := range []string{"a", "b", "c", "d"} {
		cfg, peer := local(dir, name)
		configs, peers = append(configs, cfg), append(peers, peer)
	}
	var nodes []*synod.Node
	for _, cfg := range configs {
		cfg.Peers, cfg.ElectionTimeout = peers, 1500*time.Millisecond // so that the leader stays put
		node := testkit.Value(synod.Start(cfg, new(diary)))
		defer kill(node)
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		testkit.Must(t, node.Ready(ctx))
	}
	testkit.Must(t, nodes[0].TransferLeadership(ctx, "a"), nodes[0].Read(ctx, func() {}))
	kill(nodes[1])
	kill(nodes[2]) // so the one transferee cannot win, and the transfer times out
	testkit.Must(t, nodes[0].Shutdown(ctx))
	testkit.Same(t, "the member that shut down sealed its journal", nodes[0].Sealed(), true)
	testkit.Same(t, "a killed member sealed its journal", nodes[1].Sealed(), false)
}

// kill stops a member with no leadership transfer and no seal.
func kill(node *synod.Node) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = node.Shutdown(ctx)
	_ = node.Shutdown(context.Background()) // however slow the disk is
}
