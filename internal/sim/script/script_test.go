package script_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/script"
)

var (
	seeds  = flag.Int("seeds", 4, "play each script from this many seeds")
	events = flag.Bool("events", false, "log every event")
)

func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var played []string
			for _, kind := range engines.All {
				err := script.Run(string(text), kind, *seeds, tracer(t, kind))
				if errors.Is(err, script.ErrOtherEngine) {
					continue
				}
				if played = append(played, kind.Name); err != nil {
					t.Errorf("%s on %s: %v", file, kind.Name, err)
				}
			}
			if t.Log("played on", played); len(played) == 0 {
				t.Errorf("%s is for no engine", file)
			}
		})
	}
}

func tracer(t *testing.T, kind engines.Kind) func(sim.Event) {
	if !*events {
		return nil
	}
	return func(e sim.Event) {
		t.Log(kind.Name, time.Duration(e.Time), e.Node, e.Type, e.Kind, e.Peer, e.Text, e.State)
	}
}

func TestWhatIsUntrueOrMisspeltFails(t *testing.T) {
	const start = "cluster n1 n2 n3\nelect n1\nwrite n1 x\n"
	for _, c := range []struct{ line, want string }{
		{"", "asserts nothing"},
		{"assert n2 leads", "line 4: assert n2 leads: it does not hold"},
		{"assert n1,n2 leads", "does not hold"},
		{"assert not n1,n2 leads", "does not hold"},
		{"assert all applied", "does not hold"},
		{"assert all applied x x", "does not hold"},
		{"assert n1 term >=2", "does not hold"},
		{"assert n1 renewed", "does not hold"},
		{"assert n1 halted removed", "does not hold"},
		{"assert n1 logged no such line", "does not hold"},
		{"assert call x pending", "does not hold"},
		{"assert call x busy", "does not hold"},
		{"assert decided n1 n2", "does not hold"},
		{"assert undecided n1 n2 n3", "does not hold"},
		{"assert sent <=1 append", "does not hold"},
		{"assert copies 0 append", "does not hold"},
		{"expect n2 leads", "in vain"},
		{"isolate n1\nduring 2s n1 leads", "did not hold after"},
		{"release append", "no such packet"},
		{"append n2 1 1", "one word too many"},
		{"drop apend", "no kind of packet"},
		{"assert n9 leads", "no member"},
		{"assert call y ok", "means nothing"},
		{"assert reached nowhere 0", "no path"},
		{"rot n1 y", "does not hold y"},
		{"wait", "a word is missing"},
		{"engines zab", "no engine"},
		{"engines", "not for this engine"},
		{"dance", "no such command"},
	} {
		if err := script.Run(start+c.line, engines.All[0], 1, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gave %v, want %q", c.line, err, c.want)
		}
	}
}
