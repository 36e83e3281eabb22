//go:build linux

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/synod/synod/internal/clock/causal"
)

// fileInManual returns a line of script that saves the block of a page which begins so.
func fileInManual(t *testing.T, page, beginning, file string) string {
	manual, err := os.ReadFile("../../docs/" + page)
	block := regexp.MustCompile("\n(" + regexp.QuoteMeta(beginning) + "[^`]*)```").FindSubmatch(manual)
	if block == nil {
		t.Fatalf("%s has no block that begins %s: %v", page, beginning, err)
	}
	return fmt.Sprintf("unquote-to %s '%s'\n", file, strconv.Quote(string(block[1])))
}

func TestClocksManual(t *testing.T) {
	t.Parallel()
	ping := fileInManual(t, "clocks.md", `{"time":0`, "ping.jsonl")
	runManual(t, "clocks.md", map[string]string{
		"clock --cluster": "start dev dev --port $PORT\nawait dev '^Endpoints'\nexits 0 %s $E $D --command-timeout 1m\n" +
			`stdout -count=3 ' n[012] .* 10 +within the bound$'`,
		// The example's server is swapped for a port of the script's own, at which nothing listens.
		"clock --ntp": "# %s\nexits 1 clock --ntp $A19 --json\n" + `stdout '"kind":"ntp","offset_ns":null,.*cannot ask the NTP server'`,

		"sim store":    "exits 0 %s",
		"trace list":   "exits 0 %s\n" + `stdout '^n\d:\d+ +[\d.]+ +state: leader$'` + "\n! stdout 'follower|leaderless|send'",
		"trace export": "exits 0 %s\n" + `stdout -count=500 '^n\d \{.*\}$'`,

		"trace order ping.jsonl a:1 b:1": ping + "exits 0 %s\nstdout 'are concurrent'",
		"trace order ping.jsonl a:1 b:2": "exits 0 %s\nstdout '^a:1 .* happened before b:2 '\nstdout '^a:1 +b:2 +send ping to b$'",
		"trace cut ping.jsonl a:1 b:1":   "exits 0 %s\nstdout 'is consistent, with 1 message in flight'",
		"trace cut ping.jsonl a:0 b:2":   "exits 1 %s\nstdout '^a:1 +b:2 +send ping to b$'\nstdout 'holds it: a:1 b:2$'",
	})
}

func TestTopologyManual(t *testing.T) {
	t.Parallel()
	runManual(t, "topology.md", map[string]string{
		"topology show": "exits 0 %s\nstdout '^diameter +5 hops'",
		"topology serve ring.dot": fileInManual(t, "topology.md", "digraph ring", "ring.dot") +
			"start manager %s --listen $A0\nawait manager '^Managing a 3-node graph'",
		"mesh run": "start a %[1]s --manager $A0\nstart b %[1]s --manager $A0\nstart c %[1]s --manager $A0\n" +
			`await a '"settled":true,"nodes":3,'`,
		"topology serve --tree": "start tree %s --listen $A1\nawait tree '^Managing a 2-ary tree'",
	})
}

// Loading checks each clock against the send that it names. This checks that send against the packet's id.
func TestSimTraceClocksFollowThePackets(t *testing.T) {
	t.Parallel()
	name := filepath.Join(t.TempDir(), "trace")
	var trace *causal.Trace
	for seed := 1; trace == nil || !strings.Contains(fmt.Sprint(trace.Nodes()), ".twin1"); seed++ {
		if seed > 20 {
			t.Fatal("no run has a twin")
		}
		simDigest(t, "1", "--engine=pbft", "--nodes=4", "--faults=twins,duplication,crash", "--duration=4s", fmt.Sprint("--seed=", seed), "--trace", name)
		var err error
		if trace, err = causal.Load(name); err != nil {
			t.Fatal(err)
		}
	}
	id := regexp.MustCompile(`"id":\d+`)
	for _, r := range trace.Events {
		if (r.Type == "receive") != (len(r.Senders) == 1) {
			t.Fatalf("%s has %d senders", r.JSON, len(r.Senders))
		}
		for _, s := range r.Senders {
			if s.Type != "send" || s.Peer != r.Node || id.FindString(s.JSON) != id.FindString(r.JSON) {
				t.Fatalf("%s is said to receive %s", r.JSON, s.JSON)
			}
		}
	}
}
