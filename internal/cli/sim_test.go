//go:build linux

package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/synod/synod/internal/sim"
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
	simDigest(t, "1", "--seed=2", "--nodes=3", "--faults=partition,crash", "--trace", name)
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	const header = `{"time":0,"type":"run","text":"synod sim store --seed 2 --nodes 3 --faults partition,crash","version":2,` +
		`"workload":"store","engine":"raft","seed":2,"nodes":3,"faults":"partition,crash","duration":15000000000}`
	if string(first) != header {
		t.Errorf("the first line is %s, want %s", first, header)
	}

	openers := map[string]string{"receive": "send", "return": "call", "heal": "fault"}
	seen := map[string]map[uint64]sim.Event{}
	var now int64
	for line := range bytes.Lines(rest) {
		var e sim.Event
		if err := json.Unmarshal(line, &e); err != nil || e.Time < now && e.Type != "finish" {
			t.Fatalf("%s is malformed (%v), or before time %d", line, err, now)
		}
		if now = e.Time; seen[e.Type] == nil {
			seen[e.Type] = map[uint64]sim.Event{}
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
	for _, kind := range []string{"start", "state", "receive", "return", "heal", "finish"} {
		if seen[kind] == nil {
			t.Errorf("the trace has no event of type %s", kind)
		}
	}
}
