//go:build linux

package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/internal/sim/storesim"
)

// simDigest runs the simulator in a process of its own.
func simDigest(t *testing.T, cores string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "synod", append([]string{"sim", "store", "--json"}, args...)...)
	cmd.Env = append(os.Environ(), "GOMAXPROCS="+cores)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	var report struct{ Digest string }
	if err := json.Unmarshal(out, &report); err != nil {
		t.Fatal(err)
	}
	return report.Digest
}

func TestSimDigestDependsOnTheArgumentsAlone(t *testing.T) {
	if one, four := simDigest(t, "1", "--runs=8"), simDigest(t, "4", "--runs=8"); one != four {
		t.Errorf("the digest is %s on one core and %s on four", one, four)
	}
	plain := simDigest(t, "1", "--seed=3")
	if traced := simDigest(t, "4", "--seed=3", "--trace", filepath.Join(t.TempDir(), "trace")); traced != plain {
		t.Errorf("the digest is %s with a trace and %s without", traced, plain)
	}
	if simDigest(t, "1", "--seed=4") == plain {
		t.Error("two seeds have one digest")
	}
}

func TestSimTracePairsItsEvents(t *testing.T) {
	name := filepath.Join(t.TempDir(), "trace")
	simDigest(t, "1", "--seed=2", "--nodes=3", "--faults=network,crash", "--trace", name)
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	const header = `{"time":0,"type":"run","text":"synod sim store --seed 2 --nodes 3 --faults network,crash","version":1,` +
		`"workload":"store","engine":"raft","seed":2,"nodes":3,"faults":"network,crash","duration":15000000000}`
	if string(first) != header {
		t.Errorf("the first line is %s, want %s", first, header)
	}

	openers := map[string]string{"receive": "send", "return": "call", "heal": "fault"}
	seen := map[string]map[uint64]cluster.Event{}
	var now int64
	for line := range bytes.Lines(rest) {
		var e cluster.Event
		if err := json.Unmarshal(line, &e); err != nil || e.Time < now {
			t.Fatalf("%s is malformed (%v), or before time %d", line, err, now)
		}
		if now = e.Time; seen[e.Type] == nil {
			seen[e.Type] = map[uint64]cluster.Event{}
		}
		seen[e.Type][e.ID] = e
		opener, opened := seen[openers[e.Type]][e.ID]
		if openers[e.Type] != "" && !opened {
			t.Fatalf("%s follows no %s", line, openers[e.Type])
		}
		if e.Type == "receive" && (opener.Node != e.Peer || opener.Peer != e.Node || opener.Kind != e.Kind || opener.Bytes != e.Bytes) {
			t.Fatalf("%s was sent as %+v", line, opener)
		}
	}
	for _, kind := range []string{"start", "state", "receive", "return", "heal"} {
		if seen[kind] == nil {
			t.Errorf("the trace has no event of type %s", kind)
		}
	}
}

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
	if out, err = simulateFragile(t.Context(), v.Replay); err == nil || !strings.HasPrefix(out, v.text()) {
		t.Errorf("%s gave %v and\n%s\nwant\n%s", v.Replay, err, out, v.text())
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
