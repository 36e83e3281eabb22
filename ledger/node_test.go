package ledger_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/ledger"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func keyOf(n int) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(n)}, 32))
}

var bounded = testkit.Bounded

// configs describes nodes with TLS. Under proof of work only the first mines, so that no
// pause of a loaded machine can fork them.
func configs(t *testing.T, engine string, count int) (all []ledger.Config) {
	var peers []synod.Peer
	var holders []pki.Holder
	certs := t.TempDir()
	port := must(testcluster.FreePorts(count))
	for i := range count {
		peers = append(peers, synod.Peer{Name: fmt.Sprint("n", i), Addr: testcluster.Loopback(port + i)})
		holders = append(holders, pki.Holder{Name: peers[i].Name, Hosts: []string{"127.0.0.1"}})
		all = append(all, ledger.Config{Config: synod.Config{Name: peers[i].Name, Dir: t.TempDir(), Engine: engine, SnapshotAfter: 16 << 10}})
	}
	must(pki.Make(certs, holders, time.Now()))
	for i := range all {
		all[i].Peers, all[i].TLS = peers, must(synod.LoadTLS(certs, all[i].Name))
		if engine == "pbft" {
			all[i].Writers = []string{synod.AllWriters}
		}
		if engine == ledger.ProofOfWork {
			all[i].Work, all[i].HashRate = ledger.Work{Depth: 3, Interval: 20 * time.Millisecond, Difficulty: 1000}, -i
		}
	}
	return all
}

func start(t *testing.T, cfg ledger.Config) *ledger.Node {
	node := must(ledger.Start(cfg))
	t.Cleanup(func() { _ = node.Shutdown(context.Background()) })
	return node
}

func idOf(ctx context.Context, node *ledger.Node) ledger.Hash {
	id, _, err := node.Charter(ctx)
	return must(id, err)
}

// write has one author append some batches at a node, and returns the receipts.
func write(ctx context.Context, node *ledger.Node, key ed25519.PrivateKey) (receipts []ledger.Receipt, err error) {
	for id := idOf(ctx, node); len(receipts) < 30; {
		var txs []ledger.Transaction
		for i := range 10 {
			txs = append(txs, ledger.Sign(key, id, uint64(len(receipts)+i+1), make([]byte, 500)))
		}
		outcomes, err := node.Append(ctx, txs...)
		if err != nil {
			return nil, err
		}
		for i, o := range outcomes {
			if o.Err != nil || o.Receipt.Transaction.Sequence != txs[i].Sequence || o.Receipt.Verify(o.Receipt.Head) != nil {
				return nil, fmt.Errorf("got %+v", o)
			}
			receipts = append(receipts, *o.Receipt)
		}
	}
	return receipts, nil
}

func TestAnEmptiedNodeResyncsAndProvesEveryReceipt(t *testing.T) {
	for _, engine := range []string{"raft", "paxos", "pbft", ledger.ProofOfWork} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			ctx, cfgs := bounded(t), configs(t, engine, 4)
			var nodes []*ledger.Node
			for i := range cfgs {
				nodes = append(nodes, start(t, cfgs[i]))
			}
			var writers errgroup.Group
			receipts := make([][]ledger.Receipt, 8)
			for i := range receipts {
				writers.Go(func() (err error) {
					receipts[i], err = write(ctx, nodes[i%4], keyOf(i))
					return err
				})
			}
			if err := errors.Join(writers.Wait(), nodes[3].Shutdown(ctx), os.RemoveAll(cfgs[3].Dir)); err != nil {
				t.Fatal(err)
			}

			resynced := start(t, cfgs[3])
			last := must(resynced.Append(ctx, ledger.Sign(keyOf(99), idOf(ctx, resynced), 1, nil)))[0]
			head, heads := must(last.Receipt, last.Err).Head, []ledger.Head{}
			for _, own := range receipts {
				old := own[7]
				renewed := must(resynced.Receipt(ctx, old.Transaction.Author, old.Transaction.Sequence, 0, head))
				if heads = append(heads, own[29].Head); renewed.Block != old.Block || renewed.Verify(head) != nil {
					t.Errorf("renewed %+v as %+v", old, renewed)
				}
			}
			var export bytes.Buffer
			must(0, resynced.Export(ctx, &export, head))
			if _, err := ledger.VerifyExport(bytes.NewReader(export.Bytes()), nil); !errors.Is(err, ledger.ErrUntrusted) {
				t.Errorf("with no head: %v", err)
			}
			if summary, err := ledger.VerifyExport(&export, nil, heads...); err != nil || summary.Transactions != 8*30+1 {
				t.Errorf("got %+v, %v", summary, err)
			}
		})
	}
}

func TestEachRefusalHasItsReason(t *testing.T) {
	for _, engine := range []string{"raft", ledger.ProofOfWork} {
		ctx, cfg, key := bounded(t), configs(t, engine, 1)[0], keyOf(1)
		cfg.Authors = []ledger.Author{ledger.AuthorOf(key)}
		node := start(t, cfg)
		id := idOf(ctx, node)
		first := ledger.Sign(key, id, 1, nil)
		outcomes := must(node.Append(ctx, first,
			ledger.Sign(key, id, 1, []byte("rival")), ledger.Sign(key, id, 3, nil), ledger.Sign(key, ledger.Hash{}, 2, nil),
			ledger.Transaction{Author: first.Author, Sequence: 2}, ledger.Sign(keyOf(2), id, 1, nil), ledger.Sign(key, id, 2, make([]byte, ledger.MaxPayload+1))))
		outcomes = append(outcomes, must(node.Append(ctx, first))...)
		for i, want := range []error{
			nil, ledger.ErrReplay, ledger.ErrGap, ledger.ErrSignature, ledger.ErrSignature, ledger.ErrAuthor, ledger.ErrTooLarge, ledger.ErrReplay,
		} {
			if !errors.Is(outcomes[i].Err, want) {
				t.Errorf("%s, transaction %d: got %v, want %v", engine, i, outcomes[i].Err, want)
			}
		}
		if _, err := node.Append(ctx, make([]ledger.Transaction, ledger.MaxBlock/100)...); !errors.Is(err, ledger.ErrTooLarge) {
			t.Errorf("%s, more than a block: %v", engine, err)
		}
	}
}

// Or two programs that share a key, and say the same, would take one record for two.
func TestACopyOfATransactionThatWaitsToBeMinedIsAReplay(t *testing.T) {
	ctx, cfgs := bounded(t), configs(t, ledger.ProofOfWork, 1)
	node := start(t, cfgs[0])
	id, _, err := node.Charter(ctx)
	tx := ledger.Sign(keyOf(1), must(id, err), 1, []byte("tick"))
	if got := must(node.Append(ctx, tx, tx)); got[0].Receipt == nil || !errors.Is(got[1].Err, ledger.ErrReplay) {
		t.Errorf("got %+v", got)
	}
}

func TestANodeStartsOnlyOnItsOwnLedger(t *testing.T) {
	for _, engine := range []string{"raft", ledger.ProofOfWork} {
		ctx, cfg := bounded(t), configs(t, engine, 1)[0]
		node := start(t, cfg)
		id := idOf(ctx, node)
		must(0, node.Shutdown(ctx))
		for want, change := range map[string]func(*ledger.Config){
			"names 0 authors": func(c *ledger.Config) { c.Authors = []ledger.Author{{1}} },
			"has the token":   func(c *ledger.Config) { c.Token = "other" },
			"is ordered by":   func(c *ledger.Config) { c.Engine, c.Work = "paxos", ledger.Work{} },
			"not a ledger":    func(c *ledger.Config) { c.Dir = filepath.Join(c.Dir, "ledger-"+engine) },
		} {
			other := cfg
			change(&other)
			node, err := ledger.Start(other)
			if err == nil { // it has yet to replay the bootstrap
				err = node.Ready(ctx)
				_ = node.Shutdown(ctx)
			}
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", engine, err, want)
			}
		}
		if again := idOf(ctx, start(t, cfg)); again != id {
			t.Errorf("%s: the ledger was %v, and is %v", engine, id, again)
		}
	}
}

// refusals is a log that tells of each refused peer, as far as anyone listens. It passes
// over one that was only slow to greet, as any may be on a busy machine.
type refusals chan string

func (r refusals) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("refused a peer")) && !bytes.Contains(line, []byte("no handshake in time")) && len(r) < cap(r) {
		r <- string(line)
	}
	return len(line), nil
}

func TestAFounderThatNamesOtherAuthorsFixesNothing(t *testing.T) {
	ctx, cfgs, refused := bounded(t), configs(t, "raft", 3), make(refusals, 1)
	wrong := cfgs[0] // the one that writes the cluster's charter
	wrong.Authors, wrong.Logger = []ledger.Author{{1}}, slog.New(slog.NewTextHandler(refused, nil))
	odd, sound, _ := start(t, wrong), start(t, cfgs[1]), start(t, cfgs[2])
	select {
	case line := <-refused:
		if !strings.Contains(line, "authors") || !strings.Contains(line, "start the one that is wrong again") {
			t.Errorf("it logged %s", line)
		}
	case <-ctx.Done():
		t.Fatal("it refused nobody")
	}
	must(0, odd.Shutdown(ctx))
	mended := start(t, cfgs[0])
	if _, charter, err := sound.Charter(ctx); err != nil || len(charter.Authors) > 0 {
		t.Fatalf("got %+v, %v", charter, err)
	}

	must(0, errors.Join(mended.Ready(ctx), mended.Shutdown(ctx)))
	if err := start(t, wrong).Ready(ctx); err == nil || !strings.Contains(err.Error(), "names 0 authors") {
		t.Errorf("after the bootstrap it got %v", err)
	}
	must(sound.Head(ctx))
}

func TestAStoppedNodeRefusesEveryCall(t *testing.T) {
	for engine, count := range map[string]int{"raft": 1, "paxos": 1, "pbft": 4, ledger.ProofOfWork: 1} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			ctx, node := bounded(t), (*ledger.Node)(nil)
			for _, cfg := range configs(t, engine, count) {
				node = start(t, cfg)
			}
			tx := ledger.Sign(keyOf(1), idOf(ctx, node), 1, nil)
			head := must(node.Append(ctx, tx))[0].Receipt.Head
			must(0, node.Shutdown(ctx))
			for range 20 { // as a select chooses by chance
				_, _, charterErr := node.Charter(ctx)
				for call, err := range map[string]error{
					"Ready": node.Ready(ctx), "Charter": charterErr, "Next": errOf(node.Next(ctx, tx.Author)),
					"Append": errOf(node.Append(ctx, tx)), "an empty Append": errOf(node.Append(ctx)),
					"Head": errOf(node.Head(ctx)), "LocalHead": errOf(node.LocalHead(ctx)), "Block": errOf(node.Block(ctx, 1)),
					"Receipt": errOf(node.Receipt(ctx, tx.Author, 1, 0, head)), "Extension": errOf(node.Extension(ctx, head, head)),
					"Export": node.Export(ctx, io.Discard, head),
				} {
					if !errors.Is(err, synod.ErrStopped) {
						t.Fatalf("%s gave %v", call, err)
					}
				}
			}
		})
	}
}

func errOf[T any](_ T, err error) error { return err }

// heaviest bounds the work of a chain of configs' miners, whose every block came early.
func heaviest(height uint64) (work uint64) {
	for difficulty := uint64(1000); height > 0; height-- {
		difficulty += difficulty/15 + 1
		work += difficulty
	}
	return work
}

func TestAMinerThatMeetsAHeavierHistoryHaltsAndKeepsItsOwn(t *testing.T) {
	ctx, cfgs := bounded(t), configs(t, ledger.ProofOfWork, 2)
	both := cfgs[0].Peers
	cfgs[0].Token, cfgs[1].Token = "forked", "forked"
	cfgs[0].Peers, cfgs[1].Peers, cfgs[1].HashRate = both[:1], both[1:], 0
	weak := start(t, cfgs[1])
	receipt := must(weak.Append(ctx, ledger.Sign(keyOf(1), idOf(ctx, weak), 1, nil)))[0].Receipt
	must(0, weak.Shutdown(ctx))
	cfgs[1].HashRate = -1 // so that its head stands still
	weak = start(t, cfgs[1])
	last := must(weak.LocalHead(ctx)).Height
	must(0, weak.Shutdown(ctx))

	// It has a few blocks that are not final, and the other must outweigh those too.
	for strong, sequence := start(t, cfgs[0]), uint64(1); ; sequence++ {
		block := must(strong.Append(ctx, ledger.Sign(keyOf(2), receipt.Ledger, sequence, nil)))[0].Receipt.Block
		if block.Work > heaviest(last+3) {
			break
		}
	}
	cfgs[1].Peers = both
	weak = start(t, cfgs[1])
	select {
	case <-weak.Done():
	case <-ctx.Done():
	}
	if err := weak.Shutdown(ctx); !errors.Is(err, ledger.ErrDeepFork) {
		t.Fatalf("got %v", err)
	}
	cfgs[1].Peers = []synod.Peer{{Name: both[1].Name, Addr: "127.0.0.1:0"}} // where the other does not call
	must(0, start(t, cfgs[1]).Export(ctx, io.Discard, receipt.Head))
}

func TestVerifyingAnExportHoldsOneBlockAtATime(t *testing.T) {
	const blocks = 400
	dir := must(host.OpenDir(t.TempDir()))
	defer func() { _ = dir.Close() }()
	kept, rules := archive.New(must(dir.Create("blocks"))), must(chain.NewRules(ledger.Charter{Ordering: "raft"}, ed25519.Verify))
	s := chain.NewStore(rules, kept)
	for i := range uint64(blocks) {
		s.Append(chain.NewBlock(s.Tip(), 0, []ledger.Transaction{ledger.Sign(keyOf(1), rules.ID, i+1, make([]byte, ledger.MaxPayload))}))
		must(0, kept.Flush())
	}
	r, w := io.Pipe()
	go func() {
		w.CloseWithError(chain.Export(w, rules, s.Head(), func(height uint64) ([]ledger.Block, error) { return s.Blocks(height, 0) }))
	}()
	var live []int64
	must(ledger.InspectExport(r, func(b ledger.Block) error {
		if b.Height == 10 || b.Height == blocks {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			live = append(live, int64(stats.HeapAlloc))
		}
		return nil
	}))
	if grown := live[1] - live[0]; grown > 2<<20 {
		t.Errorf("over 25 MB of blocks, the heap grew by %d bytes", grown)
	}
}

// The directory lies under a file, so a node that passed the check still could not start.
func TestStartRefusesTheClearBeyondLoopback(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(0, os.WriteFile(file, nil, 0o600))
	for _, engine := range []string{"raft", ledger.ProofOfWork} {
		for _, name := range []string{"near", "far"} {
			peers := []synod.Peer{{Name: "near", Addr: "127.0.0.1:0"}, {Name: "far", Addr: "192.0.2.1:7001"}}
			_, err := ledger.Start(ledger.Config{Config: synod.Config{Name: name, Dir: file, Engine: engine, Peers: peers}})
			if !errors.Is(err, synod.ErrExposed) {
				t.Errorf("%s, under %s: %v", name, engine, err)
			}
		}
	}
}

func TestANodeInQuarantineServesNothing(t *testing.T) {
	t.Parallel()
	ctx, cfgs := bounded(t), configs(t, "pbft", 4)
	var node *ledger.Node
	for _, cfg := range cfgs {
		node = start(t, cfg)
	}
	tx := ledger.Sign(keyOf(1), idOf(ctx, node), 1, nil)
	head := must(node.Append(ctx, tx))[0].Receipt.Head
	must(0, node.Shutdown(ctx))
	archive := must(filepath.Glob(filepath.Join(cfgs[3].Dir, "*", "archive-*")))[0]
	must(0, os.WriteFile(strings.Replace(archive, "archive-", "diverged-", 1), nil, 0o600))

	node = start(t, cfgs[3])
	_, local := node.LocalHead(ctx)
	_, block := node.Block(ctx, 1)
	_, appended := node.Append(ctx, tx)
	for i, err := range []error{local, block, appended, node.Export(ctx, io.Discard, head)} {
		if !errors.Is(err, synod.ErrQuarantined) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}
