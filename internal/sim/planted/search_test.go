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

	"github.com/synod/synod/internal/sim/mutants/probe"
	"github.com/synod/synod/internal/sim/planted/overlay"
	"github.com/synod/synod/internal/sim/search"
)

// seedLimit is how many seeds the search may spend on any one bug.
const seedLimit = 1000

var wantedFinds = flag.Int("finds", 1, "search on until each bug has been found so many times")

func TestSearchFindsEveryBug(t *testing.T) { findAll(t, bugs) }

func TestSearchFindsEveryGearBug(t *testing.T) { findAll(t, gearBugs, "-gears") }

func findAll(t *testing.T, bugs []bug, flags ...any) {
	texts, leftOut := switched(t, bugs)
	sound := build(t, texts)
	for id, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			broken := driver{binary: sound.binary, bug: id}
			if slices.Contains(leftOut, b.name) {
				broken = build(t, b.alone(t))
			}
			args := slices.Concat(flags, b.flags)
			if b.engine != "" {
				args = append(args, "-engine", b.engine)
			}
			finds := broken.run(t, append(args, "-runs", seedLimit, "-finds", *wantedFinds)...)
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
	broken := build(t, bugs[slices.IndexFunc(bugs, func(b bug) bool { return b.name == "vote-not-saved" })].alone(t))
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

// A driver is one build of the command in ./driver.
type driver struct {
	binary string
	bug    int // whose switch is on, or -1
}

// A find is one line of a driver's output.
type find struct {
	search.Result
	Only []int
}

// alone returns the text of the bug's file, with the bug in it and no switch.
func (b bug) alone(t *testing.T) map[string]string {
	t.Helper()
	path, text := b.patch(t)
	return map[string]string{path: text}
}

// plant returns the flag that has the go command compile these texts in place of their files.
func plant(t *testing.T, texts map[string]string) string {
	t.Helper()
	flag, err := overlay.Write(t.TempDir(), texts)
	if err != nil {
		t.Fatal(err)
	}
	return flag
}

func build(t *testing.T, texts map[string]string) driver {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "driver.exe")
	cmd := exec.CommandContext(t.Context(), "go", "build", plant(t, texts), "-buildvcs=false", "-ldflags=-s", "-o", binary, "./driver")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building the driver: %v\n%s", err, out)
	}
	return driver{binary: binary, bug: -1}
}

// environment returns that of a process in which one bug's switch is on, or with -1 none.
func environment(bug int) []string {
	setup := probe.Setup{On: bug, CPUSeconds: 1200, MemoryBytes: 8 << 30}
	return append(os.Environ(), "GOMAXPROCS=1", setup.Variable()) // the cores are for the other bugs
}

func (d driver) run(t *testing.T, args ...any) (finds []find) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), d.binary)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, fmt.Sprint(arg))
	}
	cmd.Env, cmd.Stderr = environment(d.bug), t.Output()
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
