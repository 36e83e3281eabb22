//go:build planted

package planted

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/synod/synod/internal/sim/planted/overlay"
	"github.com/synod/synod/internal/sim/search"
)

// seedLimit is how many seeds the search may spend on any one bug.
const seedLimit = 1000

var wantedFinds = flag.Int("finds", 1, "search on until each bug has been found so many times")

func TestSearchFindsEveryBug(t *testing.T) { findAll(t, bugs) }

func TestSearchFindsEveryGearBug(t *testing.T) { findAll(t, gearBugs, "-gears") }

func findAll(t *testing.T, bugs []bug, flags ...any) {
	sound := build(t)
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			args := slices.Clone(flags)
			if b.engine != "" {
				args = append(args, "-engine", b.engine)
			}
			finds := build(t, b).run(t, append(args, "-runs", seedLimit, "-finds", *wantedFinds)...)
			if len(finds) == 0 {
				t.Fatalf("%d seeds did not find this bug: %s", seedLimit, b.breaks)
			}
			for _, f := range finds {
				t.Logf("seed %d: %.200v", f.Seed, f.Violation)
				if !slices.Contains(b.caughtBy, f.Violation.Property) {
					t.Errorf("seed %d violates %s, which is not among %v", f.Seed, f.Violation.Property, b.caughtBy)
				}
			}
			if own := sound.run(t, append(args, "-seed", finds[0].Seed)...); len(own) > 0 {
				t.Errorf("seed %d fails without the bug too: %v", own[0].Seed, own[0].Violation)
			}
		})
	}
}

func TestShrunkScheduleIsShorterAndReplays(t *testing.T) {
	t.Parallel()
	// This bug needs a fault to show, so its schedule cannot shrink to nothing.
	broken := build(t, bugs[slices.IndexFunc(bugs, func(b bug) bool { return b.name == "vote-not-saved" })])
	const enough = 10 // faults, for the shrinker to have something to do
	var full find
	for len(full.Inflicted) < enough {
		full = broken.mustFind(t, "-seed", full.Seed+1, "-runs", seedLimit)
	}

	shrunk := broken.mustFind(t, "-seed", full.Seed, "-shrink")
	t.Logf("seed %d: %d faults shrink to %d", full.Seed, len(full.Inflicted), len(shrunk.Inflicted))
	for _, f := range shrunk.Inflicted {
		t.Logf("  %v: %s", f.At, f.What)
	}
	if n := len(shrunk.Inflicted); n == 0 || n >= len(full.Inflicted) {
		t.Errorf("want fewer faults, and at least one")
	}
	if shrunk.Violation.Property != full.Violation.Property {
		t.Errorf("shrinking turned %v into %v", full.Violation, shrunk.Violation)
	}

	replayed := broken.mustFind(t, "-seed", full.Seed, "-only", string(toJSON(t, shrunk.Only)))
	if replayed.Digest != shrunk.Digest || *replayed.Violation != *shrunk.Violation {
		t.Errorf("the shrunk run has digest %x and %v;\nits replay has digest %x and %v",
			shrunk.Digest, shrunk.Violation, replayed.Digest, replayed.Violation)
	}
}

// A driver is the path of one build of the command in ./driver.
type driver string

// A find is one line of a driver's output.
type find struct {
	search.Result
	Only []int
}

// plant returns the flag that has the go command compile the given bugs, which are in different files.
func plant(t *testing.T, planted ...bug) string {
	t.Helper()
	texts := map[string]string{}
	for _, b := range planted {
		path, text := b.patch(t)
		texts[path] = text
	}
	flag, err := overlay.Write(t.TempDir(), texts)
	if err != nil {
		t.Fatal(err)
	}
	return flag
}

// build compiles a driver with the given bugs.
func build(t *testing.T, planted ...bug) driver {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "driver.exe")
	cmd := exec.CommandContext(t.Context(), "go", "build", plant(t, planted...), "-buildvcs=false", "-ldflags=-s", "-o", binary, "./driver")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building the driver: %v\n%s", err, out)
	}
	return driver(binary)
}

func (d driver) run(t *testing.T, args ...any) (finds []find) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), string(d))
	for _, arg := range args {
		cmd.Args = append(cmd.Args, fmt.Sprint(arg))
	}
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // the cores are for the other bugs
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("driver %v: %v", args, err)
	}
	for line := range bytes.Lines(out) {
		var f find
		if err := json.Unmarshal(line, &f); err != nil {
			t.Fatal(err)
		}
		finds = append(finds, f)
	}
	return finds
}

func (d driver) mustFind(t *testing.T, args ...any) find {
	t.Helper()
	finds := d.run(t, args...)
	if len(finds) == 0 {
		t.Fatalf("driver %v found nothing", args)
	}
	return finds[0]
}

func toJSON(t *testing.T, value any) []byte {
	t.Helper()
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}
