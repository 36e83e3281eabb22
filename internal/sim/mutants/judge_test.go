package main

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/sim/mutants/probe"
)

func TestHowATrialEnded(t *testing.T) {
	for _, c := range []struct {
		kind string
		ending
		want outcome
	}{
		{bySearch, ending{output: `{"Digest":7}`}, outcome{digest: 7}},
		{bySearch, ending{output: `{"Violation":{"Property":"agreement","Detail":"two"}}`}, outcome{failure: failedCheck, property: "agreement", detail: "two"}},
		{bySearch, ending{output: `{"Violation":{"Property":"no-false-alarm","Detail":"panic: x\nstack"}}`}, outcome{failure: panicked, detail: "panic: x"}},
		{bySearch, ending{code: 2, output: "fatal error: stack overflow\n"}, outcome{failure: panicked, detail: "fatal error: stack overflow"}},
		{byTest, ending{output: "PASS\n"}, outcome{}},
		{byTest, ending{code: 1, output: "--- FAIL: TestX\n    x_test.go:9: got 1\n"}, outcome{failure: failedCheck, detail: "got 1"}},
		{byScript, ending{code: 2, output: "--- FAIL: TestScripts\npanic: x\n"}, outcome{failure: panicked, detail: "panic: x"}},
	} {
		if got, err := interpret(c.kind, c.ending); err != nil || got != c.want {
			t.Errorf("%+v gives %+v and %v, want %+v", c.ending, got, err, c.want)
		}
	}
	for _, e := range []ending{{code: -1, cpu: time.Second, limit: time.Minute}, {code: 2, output: "no such flag"}, {output: "no JSON"}} {
		if got, err := interpret(bySearch, e); err == nil {
			t.Errorf("%+v gives %+v, but says nothing of the mutant", e, got)
		}
	}
}

func touching(kind, name string, reached, differed uint64) *trial {
	return &trial{kind: kind, name: name, cost: 1, counts: []probe.Count{{Reached: reached, Differed: differed}}}
}

func TestVerdicts(t *testing.T) {
	unsound := touching(byTest, "fails", 1, 1)
	unsound.baseline.failure = failedCheck
	for _, c := range []struct {
		trials []*trial
		want   string
	}{
		{[]*trial{touching(bySearch, "fails", 0, 0)}, "unreached"},
		{[]*trial{unsound}, "unreached"},
		{[]*trial{touching(bySearch, "fails", 1, 0)}, "same"},
		{[]*trial{touching(bySearch, "passes", 1, 1), unsound}, "silent"},
		{[]*trial{touching(byTest, "flaky", 1, 1)}, "silent"},
		{[]*trial{touching(bySearch, "strays", 2, 2), touching(bySearch, "passes", 1, 1)}, "changed search strays"},
		{[]*trial{touching(byTest, "fails", 1, 1), touching(bySearch, "strays", 1, 1)}, "killed test fails"},
		{[]*trial{touching(byTest, "fails", 9, 9), touching(byScript, "fails", 1, 1)}, "killed script fails"},
		{[]*trial{touching(byScript, "fails", 9, 9), touching(bySearch, "fails", 1, 1)}, "killed search fails"},
		{[]*trial{touching(bySearch, "interrupted", 1, 1)}, "untried"},
	} {
		calls := 0
		f := judge{trials: c.trials, tries: 9, try: func(t *trial, _ int) (outcome, error) {
			switch calls++; {
			case t.name == "fails", t.name == "flaky" && calls == 1:
				return outcome{failure: failedCheck}, nil
			case t.name == "strays":
				return outcome{digest: 1}, nil
			case t.name == "interrupted":
				return outcome{}, errors.New("interrupted")
			}
			return outcome{}, nil
		}}.decide(0)
		if got := strings.TrimSpace(f.Verdict + " " + f.By + " " + f.Trial); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestEnginesShareTheTriesAndOfferTheirLikeliestSeeds(t *testing.T) {
	trials := []*trial{touching(byScript, "script", 1, 1)}
	for i, name := range []string{"p1", "p2", "r1", "r2", "r3", "r4"} {
		run := touching(bySearch, name, 9, uint64(i+1))
		if run.engine = name[:1]; run.engine == "p" {
			run.cost = 3
		}
		trials = append(trials, run)
	}
	var got []string
	for _, t := range (judge{tries: 6}).order(trials, 0) {
		got = append(got, t.name)
	}
	if want := []string{"r4", "p2", "r3", "r2", "script"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAReportScoresAndGivesBackItsSurvivors(t *testing.T) {
	first := report{Mutants: numbered(6, 1)}
	for i, verdict := range []string{killed, killed, changed, silent, same, unreached} {
		first.Mutants[i].Verdict = verdict
	}
	if want := "2 of 3 (66.7%) that change behaviour, 2 of 4 (50.0%) with the silent ones, and 2 of 6"; !strings.Contains(first.String(), want) {
		t.Errorf("the report lacks %q:\n%v", want, &first)
	}
	stem := filepath.Join(t.TempDir(), "new", "report")
	if err := first.save(stem); err != nil {
		t.Fatal(err)
	}
	second, edited := must(readReport(stem+".json")), numbered(5, 100)
	if survivors := second.resume(edited); !slices.Equal(survivors, edited[2:]) || second.Carried != 2 || !slices.Equal(second.Gone, []string{first.Mutants[5].ID}) {
		t.Errorf("%d survivors, %d kills carried, and %v gone", len(survivors), second.Carried, second.Gone)
	}
}
