// Package ledger measures appends and finality under each of the ledger's orderings, and
// the verifying of an export.
package ledger

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"runtime"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/ledger"
)

const (
	signatures = "signatures" // the column of what the processor allows

	// appendBatch is the transactions in one request of a batching author.
	appendBatch = 100
)

var batchedRate = report.Of("batched", load.Rate)

type benchmark struct {
	rig.Site
	orderings                     []string
	valueSize, callers            int
	rounds, appends, transactions int
	system                        testcluster.System
	sheet                         *report.Sheet
}

// Run measures the ledger, and prints its report.
func Run(ctx context.Context, args []string) error {
	b := &benchmark{sheet: report.NewSheet()}
	flags := b.Flags("bench ledger")
	flags.Choice(&b.orderings, "engines", "the orderings to measure", "raft", "paxos", "pbft", ledger.ProofOfWork)
	flags.IntVar(&b.valueSize, "value", 256, "`bytes` in a payload")
	flags.IntVar(&b.callers, "callers", 256, "concurrent authors of single transactions")
	flags.IntVar(&b.rounds, "rounds", 3, "how often each is measured")
	flags.IntVar(&b.appends, "appends", 100_000, "batched transactions in a round; a quarter as many under pbft and pow")
	flags.IntVar(&b.transactions, "transactions", 1_000_000, "the size of the ledger to verify, or 0")
	if err := flags.Parse(args, "transactions"); err != nil {
		return err
	}
	return b.WithSystems(ctx, []string{rig.Synod}, rig.Build, func(built []testcluster.System) error {
		b.system = testcluster.Ledger(built[0])
		tables, err := b.run(ctx)
		if err != nil {
			return err
		}
		return errors.Join(report.Show(tables), b.draw())
	})
}

func (b *benchmark) run(ctx context.Context) (string, error) {
	err := plan.Rounds(b.rounds, append([]string{signatures}, b.orderings...), func(round int, ordering string) error {
		log.Printf("ledger, round %d of %d: %s", round, b.rounds, ordering)
		if ordering == signatures {
			return b.measureSignatures(ctx)
		}
		return b.withLedger(ctx, ordering, func(c *testcluster.Cluster) error { return b.measure(ctx, ordering, c) })
	})
	if err != nil {
		return "", err
	}
	verified, err := b.measureVerify(ctx)
	return b.report() + verified, err
}

func (b *benchmark) withLedger(ctx context.Context, ordering string, f func(*testcluster.Cluster) error) error {
	cfg := testcluster.Config{System: b.system, Engine: ordering, Size: 3}
	if ordering == "pbft" {
		cfg.Size = 4
	}
	if b.ProfileDir == "" {
		return b.WithCluster(ctx, cfg, f)
	}
	cfg.Flags = []string{"--cpuprofile", filepath.Join(b.ProfileDir, "ledger-"+ordering+"-{name}.prof")}
	return b.WithCluster(ctx, cfg, func(c *testcluster.Cluster) error {
		err := f(c)
		ctx, cancel := context.WithTimeout(ctx, load.Timeout)
		defer cancel()
		for _, m := range c.Members {
			err = errors.Join(err, m.Terminate(ctx)) // so that it writes its profile
		}
		return err
	})
}

// measureSignatures records how many Ed25519 signatures all cores verify in a second.
func (b *benchmark) measureSignatures(ctx context.Context) error {
	public, key, _ := ed25519.GenerateKey(nil)
	message := make([]byte, b.valueSize)
	signature, cores, each := ed25519.Sign(key, message), runtime.GOMAXPROCS(0), max(b.appends/5, 1)
	s, err := load.Drive(ctx, cores, load.Counting(int64(cores*each)), func(context.Context, int, int64) error {
		if !ed25519.Verify(public, message, signature) {
			return errors.New("a good signature failed")
		}
		return nil
	})
	if err == nil {
		s.Record(b.sheet.Column(signatures), "batched", load.Rate)
	}
	return err
}

func (b *benchmark) measure(ctx context.Context, ordering string, c *testcluster.Cluster) error {
	appends, results := b.appends, b.sheet.Column(ordering)
	if ordering == "pbft" || ordering == ledger.ProofOfWork {
		appends /= 4
	}
	batched, single, lone := authorsOf(appends, 16, appendBatch), authorsOf(appends/4, b.callers, 1), authorsOf(appends/200, 1, 1)
	if ordering == ledger.ProofOfWork { // where a request takes seconds, and only many at once fill the blocks
		batched, single.requests, lone.requests = authorsOf(appends, max(appends/2/appendBatch, 1), appendBatch), 1, 2
	}
	for _, each := range []struct {
		subject string
		authors
	}{{"batched", batched}, {"single", single}, {"lone", lone}} {
		s, err := each.drive(ctx, c, b.valueSize)
		if err != nil {
			return err
		}
		results.Add(each.subject, load.Rate, s.Value(load.Rate)*float64(each.batch))
		s.Record(results, each.subject, load.P50)
	}
	return nil
}

func (b *benchmark) report() string {
	figure := func(column, subject, measure string) string {
		return report.MedianText(b.sheet.Values(column, report.Of(subject, measure)))
	}
	out := fmt.Sprintf("The ledger, by the client of its command line, with %d-byte payloads. Three nodes (pbft: four) and the authors share the machine,\n"+
		"whose cores verify %s Ed25519 signatures a second. pow has its defaults: a block a second, and a depth of 6.\n\n", b.valueSize, figure(signatures, "batched", load.Rate)) +
		report.Head("ordering", fmt.Sprintf("appends per second, %d to a request", appendBatch), "to finality then, ms",
			fmt.Sprintf("one to a request, %d authors", b.callers), "to finality alone, ms", "share of the signature rate", "target")
	for _, ordering := range b.orderings {
		ratios, verdict := b.sheet.Ratios(ordering, signatures, batchedRate), ""
		if ordering == "raft" {
			verdict = report.AtLeast(0.5).Judge(ratios...)
		}
		out += report.Row(ordering, figure(ordering, "batched", load.Rate), figure(ordering, "batched", load.P50), figure(ordering, "single", load.Rate),
			figure(ordering, "lone", load.P50), report.RatioText(ratios), verdict)
	}
	return out
}

func (b *benchmark) draw() error {
	var bars report.Bars
	for _, ordering := range b.orderings {
		bars.Add(ordering, b.sheet.Values(ordering, batchedRate), 0)
	}
	return b.Charts.Bars("ledger", fmt.Sprintf("Appends to the ledger, %d to a request", appendBatch), "per second", bars)
}
