package scale

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

var built testcluster.System

func TestMain(m *testing.M) {
	testcluster.Main(m, func(dir string) (err error) {
		built, err = testcluster.Synod(dir)
		built.Args = append(built.Args, "--snapshot-after=64KiB") // so that it takes snapshots of little data
		return err
	})
}

func tinyScaling(t *testing.T, part string) *scaling {
	s := testkit.Value(parse([]string{
		"-dir", t.TempDir(), "-charts", t.TempDir(), "-parts", part, "-systems=synod", "-rounds=1", "-duration=20ms", "-rest=1ms",
		"-callers=2", "-keys=128", "-values=4096", "-sizes=40kB,400kB", "-single-sizes=40kB,400kB", "-members=5", "-gc-rounds=2",
		"-churn=300ms", "-churn-keys=10", "-watchers=7", "-leases=7", "-connections=7",
		"-lists=4", "-list-bytes=200000", "-unread=4",
	}))
	s.systems = []testcluster.System{built}
	return s
}

func TestEveryPartOfScaleIsMeasured(t *testing.T) {
	t.Parallel()
	wants := map[string][]string{ // the chart, and then parts of the tables
		"growth":   {"growth-4096", "| **keys** | 9 | 97 | 10.78x |", "under 2: **missed**", "**snapshot**", "**backup**", "**restart after", "**catch-up from", "**first touching memory without Synod**", "**elections**"},
		"single":   {"single", "| **keys** | 9 | 97 | 10.78x |", "**restart after"},
		"gc":       {"gc", "| **puts across a collection**, p99, ms |"},
		"churn":    {"churn", "| most resident memory in the last", "| most disk in the last", "| elections |"},
		"crowds":   {"crowds", "until all have heard it", "until all keys are gone", "with a caller on each"},
		"storms":   {"storms", "4 lists of 200 kB at once", "do not read", "hear one delete of 400 kB", "under 500: met"},
		"members":  {"members", "| **5 members**"},
		"distance": {"distance", "| **callers: 1**", "| **callers: 2**", "under 1.5: "},
	}
	for _, part := range parts {
		t.Run(part.name, func(t *testing.T) {
			t.Parallel()
			s, shown := tinyScaling(t, part.name), ""
			s.show = func(table string) error { shown += table; return nil }
			if part.name == "gc" { // a tiny load would take long to bring one about
				s.systems[0].Binary, s.systems[0].Args = "env", slices.Concat([]string{"GOGC=10", built.Binary}, s.systems[0].Args)
			}
			testkit.Must(t, part.measure(s, t.Context()))
			testkit.Value(os.Stat(filepath.Join(string(s.Charts), wants[part.name][0]+".svg")))
			for _, want := range wants[part.name][1:] {
				if !strings.Contains(shown, want) {
					t.Errorf("no %q in:\n%s", want, shown)
				}
			}
		})
	}
}

func TestElectionsAreCounted(t *testing.T) {
	t.Parallel()
	ctx := testkit.Bounded(t)
	testkit.Must(t, tinyScaling(t, "growth").withSynod(ctx, 1, 1, nil, func(rigs []rig.Rig) error {
		r := rigs[0]
		held, err := r.ElectionsIn(ctx, func() error {
			r.Cluster.KillAll()
			return r.Cluster.Restart(ctx)
		})
		if held < 1 {
			t.Errorf("a restart of all is counted as %v elections", held)
		}
		return err
	}))
}

func TestAFailedPartLetsTheOthersRun(t *testing.T) {
	ran := false
	chosen := []part{
		{"first", func(*scaling, context.Context) error { return errors.New("refused") }},
		{"second", func(*scaling, context.Context) error { ran = true; return nil }},
	}
	if err := new(scaling).measure(t.Context(), chosen); err == nil || !strings.Contains(err.Error(), "first") || !ran {
		t.Errorf("got %v; the second ran: %v", err, ran)
	}
}

func TestBadScalesAreRefused(t *testing.T) {
	for _, arg := range []string{"-parts=all", "-systems=paxos", "-sizes=2GB,200MB", "-sizes=1kB", "-values=0", "-members=three", "-leases=0", "-churn=0"} {
		if _, err := parse([]string{arg}); err == nil {
			t.Errorf("%s was accepted", arg)
		}
	}
}

func TestLevelling(t *testing.T) {
	if got := levelling([]float64{900, 100, 200, 100, 150, 300, 150}); got != 1.5 {
		t.Errorf("got %v", got)
	}
}

func TestParseCollections(t *testing.T) {
	got := parseCollections("gc 1 @0.012s 2%: 0.5+3+0.25 ms clock, 1+0.1/0.2/0+0.5 ms cpu, 4->4->1 MB, 2 P\n" +
		"some other line\n" +
		"gc 2 @1.5s 3%: 0.125+700+2 ms clock, 1+9/9/0+4 ms cpu, 900->950->800 MB, 2 P (forced)\n")
	if want := []collection{{3750 * time.Microsecond, 500 * time.Microsecond}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
