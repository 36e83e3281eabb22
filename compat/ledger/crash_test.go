package ledger

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/ledger"
)

// waitTimeout bounds a test. It is there to end a hung one, and says nothing about speed.
const waitTimeout = 5 * time.Minute

type trial struct {
	*testing.T
	ctx     context.Context
	binary  string
	dir     string
	cluster *testcluster.Cluster
	final   atomic.Int64 // receipts so far
}

func (t *trial) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.ctx, t.binary, append([]string{"ledger"}, args...)...)
	cmd.Dir = t.dir
	return cmd
}

func (t *trial) run(args ...string) {
	t.Helper()
	if out, err := t.command(args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", args, err, out)
	}
}

// write feeds lines to one run of append, a few ahead of its receipts, until stop ends.
// That run has to see them through, whatever is killed.
func (t *trial) write(stop context.Context, name string, endpoints []string) (receipts []ledger.Receipt) {
	var stderr bytes.Buffer
	cmd := t.command("append", "--author-key", name+".key", "--lines", "--command-timeout=30s", "--endpoints", strings.Join(endpoints, ","))
	cmd.Stderr = &stderr
	in, out := testkit.Value(cmd.StdinPipe()), bufio.NewScanner(testkit.Value(cmd.StdoutPipe()))
	testkit.Value(0, cmd.Start())
	sent := 0
	feed := func(lines int) {
		for ; lines > 0 && stop.Err() == nil; lines-- {
			sent++
			_, _ = fmt.Fprintln(in, name, sent, strings.Repeat(".", 300)) // Wait reports an early end
		}
		if stop.Err() != nil {
			_ = in.Close()
		}
	}
	for feed(10); out.Scan(); feed(1) {
		receipts = append(receipts, testkit.Value(ledger.ParseReceipt(out.Bytes())))
		t.final.Add(1)
	}
	if err := cmd.Wait(); err != nil || len(receipts) != sent {
		t.Errorf("%s has %d receipts for %d lines: %v\n%s", name, len(receipts), sent, err, &stderr)
	}
	return receipts
}

func (t *trial) awaitReceipts() {
	t.Helper()
	for goal := t.final.Load() + 40; t.final.Load() < goal; time.Sleep(10 * time.Millisecond) {
		if t.ctx.Err() != nil || t.Failed() {
			t.Fatal("the receipts have stopped")
		}
	}
}

func (t *trial) restart() {
	t.Helper()
	if err := t.cluster.Restart(t.ctx); err != nil {
		t.Fatal(err)
	}
	t.awaitReceipts()
}

// harass kills each node in turn, then all at once, and then empties one.
func (t *trial) harass() {
	t.awaitReceipts()
	for _, m := range t.cluster.Members {
		m.Kill()
		t.awaitReceipts()
		t.restart()
	}
	t.cluster.KillAll()
	t.restart()
	t.cluster.Members[0].Kill()
	testkit.Value(0, os.RemoveAll(t.cluster.Members[0].Dir))
	t.restart()
}

// audit has every node export the history of the highest receipt, and checks each export.
func (t *trial) audit(receipts []ledger.Receipt) {
	var head ledger.Head
	for _, r := range receipts {
		if r.Head.Height > head.Height {
			head = r.Head
		}
	}
	for _, m := range t.cluster.Members {
		for t.command("export", m.Name+".ledger", "--head", head.String(), "--endpoints", m.Endpoint).Run() != nil && t.ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond) // a miner may be a block behind
		}
		t.run("verify", m.Name+".ledger", "--head", head.String())
		places := map[string][]ledger.Header{}
		export := testkit.Value(os.ReadFile(filepath.Join(t.dir, m.Name+".ledger")))
		summary := testkit.Value(ledger.InspectExport(bytes.NewReader(export), func(b ledger.Block) error {
			for _, tx := range b.Transactions {
				places[string(tx.Payload)] = append(places[string(tx.Payload)], b.Header)
			}
			return nil
		}))
		for _, r := range receipts {
			if found := places[string(r.Transaction.Payload)]; len(found) != 1 || found[0] != r.Block {
				t.Fatalf("%s has %.20q in %v, and its receipt says block %d", m.Name, r.Transaction.Payload, found, r.Block.Height)
			}
		}
		if summary.Transactions != uint64(len(receipts)) {
			t.Errorf("%s has %d transactions for %d receipts", m.Name, summary.Transactions, len(receipts))
		}
	}
}

func TestKilledNodesEndWithOneChainThatHoldsEachReceiptOnce(t *testing.T) {
	system := testcluster.Ledger(testkit.Value(testcluster.Synod(t.TempDir())))
	snapshots := []string{"--snapshot-after=16KiB"}
	for _, cfg := range []testcluster.Config{
		{Engine: "raft", Size: 3, Flags: snapshots},
		{Engine: "paxos", Size: 3, Flags: snapshots},
		{Engine: "pbft", Size: 4, Flags: snapshots},
		{Engine: "pow", Size: 4, Flags: []string{"--topology=ring:4", "--block-interval=100ms", "--depth=8"}},
	} {
		t.Run(cfg.Engine, func(parent *testing.T) {
			ctx, cancel := context.WithTimeout(parent.Context(), waitTimeout)
			cfg.System, cfg.Dir = system, parent.TempDir()
			t := &trial{T: parent, ctx: ctx, binary: system.Binary, dir: cfg.Dir, cluster: testkit.Value(testcluster.Start(ctx, cfg))}
			var writers sync.WaitGroup
			defer func() {
				cancel()
				writers.Wait()
				if t.cluster.Close(); t.Failed() {
					t.Log(t.cluster.LogTails())
				}
			}()

			writing, stop := context.WithCancel(ctx)
			defer stop()
			var first, second []ledger.Receipt
			t.run("keygen", "first")
			t.run("keygen", "second")
			endpoints := t.cluster.Endpoints()
			writers.Go(func() { first = t.write(writing, "first", endpoints) })
			writers.Go(func() {
				second = t.write(writing, "second", append(endpoints[1:len(endpoints):len(endpoints)], endpoints[0]))
			})
			t.harass()
			stop()
			writers.Wait()
			t.audit(append(first, second...))
		})
	}
}
