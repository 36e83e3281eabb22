package ledger

import (
	"strings"
	"testing"

	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestASmallLedgerIsMeasuredAndVerified(t *testing.T) {
	b := &benchmark{
		Site: rig.Site{Dir: t.TempDir()}, valueSize: 16, callers: 4, system: testcluster.Ledger(testkit.Value(testcluster.Synod(t.TempDir()))),
		orderings: []string{"raft"}, rounds: 1, appends: 400, transactions: 10_000, sheet: report.NewSheet(),
	}
	text, err := b.run(t.Context())
	for _, want := range []string{"| raft |", "at least 0.5x", "| 1,000 |", "| 10,000 |"} {
		if err != nil || !strings.Contains(text, want) {
			t.Fatalf("%v, and no %q in:\n%s", err, want, text)
		}
	}
}
