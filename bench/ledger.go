package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/ledger"
)

const (
	signaturesName = "signatures"

	batchedRate = "batched rate"
	batchedWait = "batched wait"
	singleRate  = "single rate"
	loneWait    = "lone wait"

	// appendBatch is the transactions in one request of a batching author.
	appendBatch = 100
)

type ledgerBench struct {
	commonOptions
	orderings                     []string
	rounds, appends, transactions int
	system                        testcluster.System
	results                       results
}

// ledgers measures the ledger under each ordering, and prints its report.
func ledgers(ctx context.Context, args []string) error {
	b, flags := &ledgerBench{results: results{}}, flag.NewFlagSet("bench ledger", flag.ExitOnError)
	orderings := flags.String("engines", "raft,paxos,pbft,pow", "the orderings to measure")
	flags.IntVar(&b.rounds, "rounds", 3, "how often each is measured")
	flags.IntVar(&b.appends, "appends", 100_000, "batched transactions in a round; a quarter as many under pbft and pow")
	flags.IntVar(&b.transactions, "transactions", 1_000_000, "the size of the ledger to verify, or 0")
	if err := b.parse(flags, args); err != nil {
		return err
	}
	if b.orderings = strings.Split(*orderings, ","); b.rounds < 1 || b.appends < 1 || b.transactions < 0 {
		return errors.New("-rounds and -appends must be positive, and -transactions not negative")
	}
	return inScratch(b.dir, func(dir string) error {
		synod, err := testcluster.Synod(dir)
		if err != nil {
			return err
		}
		b.system = testcluster.Ledger(synod)
		report, err := b.run(ctx)
		if err == nil {
			err = errors.Join(show(report), b.chart())
		}
		return err
	})
}

func (b *ledgerBench) run(ctx context.Context) (string, error) {
	for round := range b.rounds {
		b.results.add(signaturesName, batchedRate, b.signatureRate())
		for _, ordering := range b.orderings {
			log.Printf("ledger, round %d of %d: %s", round+1, b.rounds, ordering)
			if err := b.withLedger(ctx, ordering, func(c *testcluster.Cluster) error { return b.measure(ctx, ordering, c) }); err != nil {
				return "", err
			}
		}
	}
	verified, err := b.measureVerify(ctx)
	return b.report() + verified, err
}

func (b *ledgerBench) withLedger(ctx context.Context, ordering string, f func(*testcluster.Cluster) error) error {
	cfg := testcluster.Config{System: b.system, Engine: ordering, Size: 3}
	if ordering == "pbft" {
		cfg.Size = 4
	}
	if b.profileDir == "" {
		return b.withCluster(ctx, cfg, f)
	}
	cfg.Flags = []string{"--cpuprofile", filepath.Join(b.profileDir, "ledger-"+ordering+"-{name}.prof")}
	return b.withCluster(ctx, cfg, func(c *testcluster.Cluster) error { return errors.Join(f(c), terminate(ctx, c)) })
}

// signatureRate is how many Ed25519 signatures all cores verify in a second.
func (b *ledgerBench) signatureRate() float64 {
	public, key, _ := ed25519.GenerateKey(nil)
	message := make([]byte, b.valueSize)
	signature, cores, each := ed25519.Sign(key, message), runtime.GOMAXPROCS(0), max(b.appends/5, 1)
	var all sync.WaitGroup
	began := time.Now()
	for range cores {
		all.Go(func() {
			for range each {
				if !ed25519.Verify(public, message, signature) {
					panic("a good signature failed")
				}
			}
		})
	}
	all.Wait()
	return float64(cores*each) / time.Since(began).Seconds()
}

// A ledgerLoad is so many authors, each of whom sends requests one after another.
type ledgerLoad struct{ authors, requests, batch int }

func loadOf(transactions, authors, batch int) ledgerLoad {
	return ledgerLoad{authors, max(transactions/authors/batch, 1), batch}
}

func (l ledgerLoad) size() int { return l.authors * l.requests * l.batch }

func (b *ledgerBench) measure(ctx context.Context, ordering string, c *testcluster.Cluster) error {
	appends := b.appends
	if ordering == "pbft" || ordering == ledger.ProofOfWork {
		appends /= 4
	}
	batched, single, lone := loadOf(appends, 16, appendBatch), loadOf(appends/4, b.callers, 1), loadOf(appends/200, 1, 1)
	if ordering == ledger.ProofOfWork { // where a request takes seconds, and only many at once fill the blocks
		batched, single.requests, lone.requests = loadOf(appends, max(appends/2/appendBatch, 1), appendBatch), 1, 2
	}
	var samples []sample
	for _, load := range []ledgerLoad{batched, single, lone} {
		s, err := b.drive(ctx, c, load)
		if err != nil {
			return err
		}
		samples = append(samples, s)
	}
	b.results.add(ordering, batchedRate, samples[0].rate()*appendBatch)
	b.results.add(ordering, batchedWait, milliseconds(samples[0].quantile(0.5)))
	b.results.add(ordering, singleRate, samples[1].rate())
	b.results.add(ordering, loneWait, milliseconds(samples[2].quantile(0.5)))
	return nil
}

func ledgerClient(m *testcluster.Member) *ledgerapi.Client {
	return ledgerapi.NewClient([]string{"http://" + m.Endpoint}, nil, patience, patience)
}

// drive signs beforehand, as authors have machines of their own. It then times each
// request until its receipts have been decoded. Any refusal fails the run.
func (b *ledgerBench) drive(ctx context.Context, c *testcluster.Cluster, load ledgerLoad) (sample, error) {
	asking := ledgerClient(c.Members[0])
	defer asking.Close()
	info, err := asking.Info(ctx)
	if err != nil {
		return sample{}, err
	}
	signed := b.sign(info.Ledger, load)
	runtime.GC()
	group, ctx := errgroup.WithContext(ctx)
	latencies, began := make([][]time.Duration, load.authors), time.Now()
	for author, txs := range signed {
		group.Go(func() error {
			client := ledgerClient(c.Members[author%len(c.Members)])
			defer client.Close()
			for batch := range slices.Chunk(txs, load.batch) {
				sent := time.Now()
				outcomes, err := client.Append(ctx, info.Charter, batch)
				for _, o := range outcomes {
					err = errors.Join(err, o.Err)
				}
				if err != nil {
					return err
				}
				latencies[author] = append(latencies[author], time.Since(sent))
			}
			return nil
		})
	}
	err = group.Wait()
	return sample{elapsed: time.Since(began), latencies: slices.Sorted(slices.Values(slices.Concat(latencies...)))}, err
}

// sign returns the transactions of each of a load's authors, who are new.
func (b *ledgerBench) sign(id ledger.Hash, load ledgerLoad) [][]ledger.Transaction {
	signed, payload := make([][]ledger.Transaction, load.authors), []byte(randomValue(b.valueSize))
	var all sync.WaitGroup
	for author := range signed {
		all.Go(func() {
			_, key, _ := ed25519.GenerateKey(nil)
			for i := range uint64(load.requests * load.batch) {
				signed[author] = append(signed[author], ledger.Sign(key, id, i+1, payload))
			}
		})
	}
	all.Wait()
	return signed
}

func (b *ledgerBench) report() string {
	figure := func(system, name string) string { return medianText(b.results[figureKey{system, name}]) }
	report := fmt.Sprintf("\nThe ledger, by the client of its command line, with %d-byte payloads. Three nodes (pbft: four) and the authors share the machine,\n"+
		"whose cores verify %s Ed25519 signatures a second. pow has its defaults: a block a second, and a depth of 6.\n\n", b.valueSize, figure(signaturesName, batchedRate)) +
		tableHead("ordering", fmt.Sprintf("appends per second, %d to a request", appendBatch), "to finality then, ms",
			fmt.Sprintf("one to a request, %d authors", b.callers), "to finality alone, ms", "share of the signature rate", "target")
	for _, ordering := range b.orderings {
		ratios, verdict := b.results.ratiosOf(ordering, signaturesName, batchedRate), ""
		if ordering == "raft" {
			verdict = atLeast(0.5).judge(ratios)
		}
		report += tableRow(ordering, figure(ordering, batchedRate), figure(ordering, batchedWait), figure(ordering, singleRate),
			figure(ordering, loneWait), ratioText(ratios), verdict)
	}
	return report
}

func (b *ledgerBench) chart() error {
	var bars []bar
	for _, ordering := range b.orderings {
		bars = append(bars, bar{label: ordering, values: b.results.of(ordering, batchedRate)})
	}
	return b.charts.bars("ledger", fmt.Sprintf("Appends to the ledger, %d to a request", appendBatch), "per second", bars)
}
