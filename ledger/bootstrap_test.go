package ledger_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/ledger"
)

func TestMinedLedgersWithEqualSettingsRefuseEachOthersRecords(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 2} {
		ctx, cfgs := bounded(t), configs(t, ledger.ProofOfWork, size)
		var earlier ledger.Hash
		for range 2 {
			var nodes []*ledger.Node
			for _, cfg := range cfgs {
				cfg.Dir = t.TempDir()
				nodes = append(nodes, start(t, cfg))
			}
			outcome := must(nodes[0].Append(ctx, ledger.Sign(keyOf(1), earlier, 1, nil)))[0]
			if !errors.Is(outcome.Err, ledger.ErrSignature) {
				t.Fatalf("%d nodes took a record of the ledger before: %+v", size, outcome)
			}
			earlier = idOf(ctx, nodes[0])
			for _, node := range nodes {
				must(0, node.Shutdown(ctx))
			}
		}
	}
}

func TestMinersWithNoTokenFindTheirLedger(t *testing.T) {
	t.Parallel()
	// The second is the token of a ledger from the last release's command line.
	for _, token := range []string{"", "ledger"} {
		ctx, cfgs := bounded(t), configs(t, ledger.ProofOfWork, 2)
		joiner, founder := cfgs[0], cfgs[1] // the joiner has the first address
		founder.Token, founder.Peers, founder.HashRate, joiner.HashRate = token, founder.Peers[1:], 0, -1
		waiting := start(t, joiner)
		first := start(t, founder)
		id := idOf(ctx, first)
		same := func(what string, node *ledger.Node) {
			if got := idOf(ctx, node); got != id {
				t.Fatalf("%s has the ledger %v, and not %v", what, got, id)
			}
		}
		same("a joiner", waiting)
		must(must(waiting.Append(ctx, ledger.Sign(keyOf(1), id, 1, nil)))[0].Receipt, waiting.Shutdown(ctx))

		must(0, errors.Join(first.Shutdown(ctx), os.RemoveAll(joiner.Dir)))
		founder.Token = ""
		same("a restarted node", start(t, founder))
		same("an emptied node", start(t, joiner))
	}
}

func TestAMinerThatWaitsForItsLedgerStops(t *testing.T) {
	t.Parallel()
	ctx, cfg := bounded(t), configs(t, ledger.ProofOfWork, 2)[0]
	for range 2 { // which shows that the port and the directory are free
		node := start(t, cfg)
		must(0, node.Shutdown(context.Background()))
		if _, err := node.Head(ctx); !errors.Is(err, synod.ErrStopped) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnEmptiedFounderStopsWhenItsLedgerCalls(t *testing.T) {
	t.Parallel()
	ctx, cfgs := bounded(t), configs(t, ledger.ProofOfWork, 2)
	founder, joiner := cfgs[0], cfgs[1]
	founder.Peers = founder.Peers[:1]
	first, joined := start(t, founder), start(t, joiner)
	id := idOf(ctx, joined)
	must(0, errors.Join(joined.Shutdown(ctx), first.Shutdown(ctx), os.RemoveAll(founder.Dir)))

	second := start(t, founder)
	secondID := idOf(ctx, second)
	joined = start(t, joiner)
	select {
	case <-second.Done():
	case <-ctx.Done():
		t.Fatal("the founder goes on with a second ledger")
	}
	stopped := second.Shutdown(ctx)
	_, restarted := ledger.Start(founder)
	for _, err := range []error{stopped, restarted} {
		if err == nil || !strings.Contains(err.Error(), "older ledger "+id.String()) {
			t.Fatalf("got %v", err)
		}
	}

	// Both ways out work, and neither ledger has lost anything.
	must(0, os.Remove(filepath.Join(founder.Dir, "ledger-pow", "pow-disputed")))
	kept := start(t, founder)
	if got := idOf(ctx, kept); got != secondID {
		t.Errorf("the founder kept the ledger %v, and not %v", got, secondID)
	}
	must(0, kept.Shutdown(ctx))
	founder.Dir, founder.Peers = t.TempDir(), joiner.Peers
	if got := idOf(ctx, start(t, founder)); got != id || joined.Err() != nil {
		t.Errorf("the founder rejoined the ledger %v, and not %v; the other node has %v", got, id, joined.Err())
	}
}

func TestAFounderGoesOnWhenAYoungerLedgerCalls(t *testing.T) {
	t.Parallel()
	ctx, cfgs, log := bounded(t), configs(t, ledger.ProofOfWork, 2), new(testkit.Log)
	founder, stray := cfgs[0], cfgs[1]
	founder.Peers, founder.Logger = founder.Peers[:1], slog.New(slog.NewTextHandler(log, nil))
	first := start(t, founder)

	// It is started alone by mistake, and then told of the founder.
	alone := stray
	alone.Peers = stray.Peers[1:]
	must(0, start(t, alone).Shutdown(ctx))
	start(t, stray)
	testkit.AwaitMatch(t, "it runs protocol", log.String)
	if err := first.Shutdown(ctx); err != nil {
		t.Fatalf("the founder of the older ledger has stopped: %v", err)
	}
}

func TestAnEmptyMinerThatIsToJoinFoundsNothing(t *testing.T) {
	t.Parallel()
	for _, token := range []string{"", "chosen"} {
		cfg := configs(t, ledger.ProofOfWork, 1)[0]
		cfg.Token, cfg.Join = token, true
		node, err := ledger.Start(cfg)
		if err == nil {
			err = node.Shutdown(context.Background())
		}
		if err == nil || !strings.Contains(err.Error(), "lists no other node") {
			t.Errorf("with the token %q: got %v", token, err)
		}
	}
}
