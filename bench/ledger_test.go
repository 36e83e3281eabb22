package main

import (
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

func TestASmallLedgerIsMeasuredAndVerified(t *testing.T) {
	b := &ledgerBench{
		commonOptions: commonOptions{dir: t.TempDir(), valueSize: 16, callers: 4},
		orderings:     []string{"raft"}, rounds: 1, appends: 400, transactions: 10_000, system: testcluster.Ledger(built), results: results{},
	}
	report, err := b.run(t.Context())
	for _, want := range []string{"| raft |", "at least 0.5x", "| 1,000 |", "| 10,000 |"} {
		if err != nil || !strings.Contains(report, want) {
			t.Fatalf("%v, and no %q in:\n%s", err, want, report)
		}
	}
}
