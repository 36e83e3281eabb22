//go:build linux

package simcmd

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/internal/sim/storesim"
)

// fragile is a workload that objects to any member's end.
type fragile struct{ search.Workload }

func (f fragile) Begin(c *cluster.Cluster) {
	f.Workload.Begin(c)
	c.OnEnd = append(c.OnEnd, func(m *cluster.Member) { c.Violate("immortality", "%s has ended", m.Name) })
}

// simulateFragile runs a command line with the fragile workload.
func simulateFragile(ctx context.Context, line string) (string, error) {
	var out strings.Builder
	root, sim := &cobra.Command{Use: "synod", SilenceErrors: true, SilenceUsage: true}, &cobra.Command{Use: "sim"}
	root.PersistentFlags().Bool("json", false, "")
	root.AddCommand(sim)
	sim.AddCommand(newSimStore(func() search.Workload { return fragile{storesim.New()} }))
	root.SetArgs(strings.Fields(line)[1:])
	root.SetOut(&out)
	err := root.ExecuteContext(ctx)
	return out.String(), err
}

func TestSimFailureIsShrunkAndReplays(t *testing.T) {
	out, err := simulateFragile(t.Context(), "synod sim store --seed 9 --runs 2 --nodes 3 --faults crash --duration 5s --json")
	var report simReport
	if err == nil || json.Unmarshal([]byte(out), &report) != nil || len(report.Violations) != 2 {
		t.Fatalf("got %v and %s, want two violations", err, out)
	}
	v := report.Violations[0]
	if v.Seed != 9 || v.Property != "immortality" || !v.Shrunk || len(v.Faults) != 1 || !strings.HasSuffix(v.Faults[0].What, "is killed") {
		t.Fatalf("got %+v, want seed 9 shrunk to one crash", v)
	}
	if out, err = simulateFragile(t.Context(), v.Replay); err == nil || !strings.HasPrefix(out, v.Text()) {
		t.Errorf("%s gave %v and\n%s\nwant\n%s", v.Replay, err, out, v.Text())
	}
}

func TestSimReportsWhatItDidWhenInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	out, err := simulateFragile(ctx, "synod sim store --runs 1000 --faults none --duration 1s")
	if !strings.HasPrefix(out, "runs        1\n") || err == nil || !strings.HasSuffix(err.Error(), "--seed 2 --runs 999") {
		t.Errorf("got %v and\n%s\nwant the summary of one run, and how to go on", err, out)
	}
}
