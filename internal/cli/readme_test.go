//go:build linux

package cli

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

// The README's commands are run as they stand but for their ports, and the simulator's is cut short.
func TestReadmeCommands(t *testing.T) {
	t.Parallel()
	const ledger = " --endpoints=$A10 $D"
	runManual(t, "../README.md", map[string]string{
		"dev":              "start dev %s --port $PORT\nawait dev '^Endpoints: '$A0,$A2,$A4'$'\nawait dev '^Dashboard: '\nexists synod-data/n2",
		"put":              "exits 0 %s $E $D",
		"get":              "exits 0 %s $E $D\nstdout '^hello$'",
		"status --cluster": "eventually 'can take 1 more failure' %s $E $D",

		"ledger dev":    "start ledger %s --port $PORT10\nawait ledger '^Endpoints: '",
		"ledger keygen": "exits 0 %s",
		"ledger append": "exits 0 %s" + ledger + "\ncp stdout receipt.json",
		"ledger trust":  "exits 0 %s" + ledger + "\ncp stdout trust.json",
		"ledger verify": "exits 0 %s\nstdout 'payload +deployed-v2'",

		"sim mesh":  "exits 0 %s\nstdout '^settled +yes'",
		"sim store": "exits 0 %s --runs 2\nstdout '^violations +0'",
	})
}

func TestReadmePrograms(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	port := testcluster.Ports(t, 3)
	programs := map[string]struct {
		flags []string
		last  string
	}{
		"./examples/counter": {[]string{"-dir", t.TempDir(), "-port", strconv.Itoa(port)}, "c reads 3\n"},
		"./examples/ring":    {nil, "lap 3: 9 hops\n"},
	}
	starts := regexp.MustCompile("`go run (\\./examples/[^`]*)`").FindAllStringSubmatch(string(readme), -1)
	if len(starts) != len(programs) {
		t.Fatalf("found %d programs for %d outcomes", len(starts), len(programs))
	}
	for _, start := range starts {
		program, known := programs[start[1]]
		if !known {
			t.Fatalf("%s has no outcome to check", start[0])
		}
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"run", start[1]}, program.flags...)...)
		cmd.Dir, cmd.Stderr = "../..", &stderr
		if out, err := cmd.Output(); err != nil || !strings.HasSuffix(string(out), program.last) {
			t.Errorf("%s: %v\n%s%s", start[0], err, out, &stderr)
		}
	}
}
