package library

import (
	"context"
	"strings"
	"testing"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestEveryLibraryCommits(t *testing.T) {
	b, err := parse([]string{"-rounds", "1", "-callers", "4", "-duration", "20ms", "-dir", t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	if err := b.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, system := range b.systems {
		if rates := b.sheet.Values(system, rateOf(4)); len(rates) != 1 || rates[0] <= 0 {
			t.Errorf("%s has the rates %v", system, rates)
		}
	}
}

func TestTalliesShowWhatANodeGotWrong(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // nothing more will be applied
	for name, c := range map[string]struct {
		first, second []uint64
		ok            bool
	}{
		"the same":        {[]uint64{2, 1, 3}, []uint64{2, 1, 3}, true},
		"another order":   {[]uint64{2, 1, 3}, []uint64{1, 2, 3}, false},
		"one behind":      {[]uint64{1, 2, 3}, []uint64{1, 2}, false},
		"both repeat":     {[]uint64{1, 2, 3, 3}, []uint64{1, 2, 3, 3}, false},
		"both substitute": {[]uint64{2, 2, 2}, []uint64{2, 2, 2}, false},
	} {
		machines := []*tally{{}, {}}
		for i, numbers := range [][]uint64{c.first, c.second} {
			for _, n := range numbers {
				machines[i].apply(numberedCommand(n))
			}
		}
		if err := checkTallies(ctx, machines, 3); (err == nil) != c.ok {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLibraryReportJudgesEachRival(t *testing.T) {
	b := testkit.Value(parse(nil))
	for system, rate := range map[string]float64{rig.Synod: 500, boltName: 100, walName: 200} {
		b.sheet.Column(system).Add("callers: 256", load.Rate, rate)
	}
	want := "| 5.00x | at least 4x: met | 2.50x | at least 3x: **missed** |"
	if text := b.report(); !strings.Contains(text, want) {
		t.Errorf("no %q in:\n%s", want, text)
	}
}
