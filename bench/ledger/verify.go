package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/ledger"
)

// measureVerify grows one Raft ledger to a tenth of its size and then to the whole, and
// each time restarts a node, exports the ledger and verifies that.
func (b *benchmark) measureVerify(ctx context.Context) (table string, err error) {
	if b.transactions == 0 {
		return "", nil
	}
	table = "\nOne ledger under Raft, at two sizes:\n\n" +
		report.Head("transactions", "export, MB", "verify, s", "its peak memory, MB", "a node's restart, s")
	err = b.withLedger(ctx, "raft", func(c *testcluster.Cluster) error {
		tenth := authorsOf(b.transactions/10, 10, appendBatch)
		for step := 1; step <= 10; step++ {
			log.Printf("ledger, growing to be verified: step %d of 10", step)
			if _, err := tenth.drive(ctx, c, b.valueSize); err != nil {
				return err
			}
			if step == 1 || step == 10 {
				row, err := b.verifyRow(ctx, c, step*tenth.transactions())
				if table += row; err != nil {
					return err
				}
			}
		}
		return nil
	})
	return table, err
}

func (b *benchmark) verifyRow(ctx context.Context, c *testcluster.Cluster, transactions int) (string, error) {
	m := c.Members[0]
	if err := m.Terminate(ctx); err != nil {
		return "", err
	}
	began := time.Now()
	if err := c.Restart(ctx); err != nil {
		return "", err
	}
	restart, path := time.Since(began), filepath.Join(filepath.Dir(m.Dir), fmt.Sprint(transactions, ".ledger"))
	if out, err := exec.CommandContext(ctx, b.system.Binary, "ledger", "export", path, "--endpoints", m.Endpoint).CombinedOutput(); err != nil {
		return "", fmt.Errorf("export: %w: %s", err, out)
	}
	file, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	began = time.Now()
	summary, peak, err := b.verify(ctx, path)
	if err == nil && summary.Transactions != uint64(transactions) {
		err = fmt.Errorf("the export has %d transactions of %d", summary.Transactions, transactions)
	}
	return report.Row(report.Number(transactions), report.Number(report.MB(file.Size())), report.Number(time.Since(began).Seconds()),
		report.Number(report.MB(peak)), report.Number(restart.Seconds())), err
}

// verify watches the command's memory while it runs, since what the kernel reports at
// its end includes this program's.
func (b *benchmark) verify(ctx context.Context, path string) (summary ledger.Summary, peak int64, err error) {
	var printed bytes.Buffer
	cmd := exec.CommandContext(ctx, b.system.Binary, "ledger", "verify", "--untrusted", "--json", path)
	cmd.Stdout = &printed
	p, err := testcluster.Spawn(cmd)
	if err != nil {
		return summary, 0, err
	}
	for ; p.Running(); time.Sleep(10 * time.Millisecond) {
		if used, err := p.Usage(); err == nil {
			peak = max(peak, used.PeakResident)
		}
	}
	if err := p.Wait(ctx); err != nil {
		return summary, 0, fmt.Errorf("verify: %w", err)
	}
	return summary, peak, json.Unmarshal(printed.Bytes(), &summary)
}
