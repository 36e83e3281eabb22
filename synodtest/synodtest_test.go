package synodtest

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/synod/synod"
)

func expect(t *testing.T, err error, patterns ...string) {
	t.Helper()
	if err == nil {
		t.Fatal("the search found nothing")
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(err.Error()) {
			t.Errorf("the report does not match %q", pattern)
		}
	}
	t.Log(err)
}

func TestSoundMachinePasses(t *testing.T) {
	cfg := shelves(sound)
	cfg.Nodes, cfg.Runs = 0, 8
	Run(t, cfg)
}

func TestFlawsAreFoundAndNamed(t *testing.T) {
	const diverged = `n\d diverged.* command \d+ \("[a-l]"\)`
	for _, c := range []struct {
		name string
		flaw flaw
		want []string
	}{
		{"clock", readsClock, []string{"determinism violated", `n\d diverged.* command \d+ \("k"\)`, "reads the wall clock", "none are needed", "may fail elsewhere"}},
		{"date", readsDate, []string{"determinism violated", "reads the wall clock"}},
		{"map", rangesOverMap, []string{"determinism violated", diverged, "order of a map", "may fail elsewhere"}},
		{"field", omitsField, []string{"snapshot-fidelity violated", diverged, "leaves out part of the state", `SYNODTEST_REPLAY=\d+:\d+(,\d+){0,3} `}},
		{"view", sharesView, []string{"snapshot-fidelity violated", `n\d diverged`, "changed by later commands", `after command "[a-l]" in slot`}},
		{"merge", mergesOnRestore, []string{"(snapshot-fidelity|invariant) violated", "Restore keeps part of the old state"}},
		{"kept command", keepsCommand, []string{"buffer-ownership violated", "keeps Command.Data"}},
		{"written command", writesCommand, []string{"buffer-ownership violated", `n\d wrote to the Data`}},
		{"result", reusesResult, []string{"buffer-ownership violated", "changes a result"}},
		{"panic", panics, []string{"no-panic violated", `n\d panicked at command "k" in slot \d+: no room for k`, `machines_test.go:\d+`}},
		{"invariant", overfills, []string{"invariant violated", `n\d broke the invariant at command "a" in slot \d+: 7 items`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			cfg := shelves(c.flaw)
			cfg.Runs = 4
			expect(t, check(t, cfg), append(c.want, `SYNODTEST_REPLAY=\d+\S* go test -run '\^TestFlaws\w+\$/\^\w+\$'`)...)
		})
	}
}

func TestSoleMemberDivergesFromItsEarlierBoot(t *testing.T) {
	cfg := shelves(omitsField)
	cfg.Nodes, cfg.Runs, cfg.Faults = 1, 4, "crash"
	expect(t, check(t, cfg), `n1 diverged .* and n1 in an earlier boot returned`)
}

func TestRareNondeterminismIsNotBlamedOnAnExperiment(t *testing.T) {
	p, err := newPlan(t, shelves(sound))
	if err != nil {
		t.Fatal(err)
	}
	found := 0
	for period := 3; period < 30; period++ {
		made := 0
		p.open = func(string) (synod.StateMachine, error) {
			made++
			return &shelf{Items: map[string]int{}, Evicted: made / 2 % period / (period - 1)}, nil
		}
		if cause := diagnose(t, p.subject, history{{}}); cause != nil {
			if found++; cause.finding != repeat.finding {
				t.Errorf("a machine that differs once in %d times is told: %s", period, cause.advice)
			}
		}
	}
	if found == 0 {
		t.Error("no difference was found")
	}
}

func TestTimedMachine(t *testing.T) {
	plain := shelves(sound)
	cfg := Config[timedShelf]{New: func() timedShelf { return timedShelf{shelf: plain.New()} }, Command: plain.Command, Runs: 2}
	Run(t, cfg)
	cfg.New = func() timedShelf { return timedShelf{shelf: plain.New(), forgetful: true} }
	expect(t, check(t, cfg), `n\d panicked at the advance to log time`)
}

func TestReplayRepeatsTheFailureAndItsTrace(t *testing.T) {
	cfg := shelves(omitsField)
	cfg.Faults, cfg.TraceFile = "crash", filepath.Join(t.TempDir(), "trace.jsonl")
	fail := func() (report string, trace []byte) {
		failure := check(t, cfg)
		expect(t, failure, " is killed", "trace: ")
		trace, err := os.ReadFile(cfg.TraceFile)
		if err != nil {
			t.Fatal(err)
		}
		return failure.Error(), trace
	}
	report, trace := fail()
	cfg.Replay, cfg.FirstSeed = regexp.MustCompile(`REPLAY=(\S+)`).FindStringSubmatch(report)[1], 1000
	again, traceAgain := fail()
	if again != report || !bytes.Equal(trace, traceAgain) {
		t.Error("the replay differs")
	}
	for line := range bytes.Lines(trace) {
		if !json.Valid(line) {
			t.Fatalf("the trace has the line %q", line)
		}
	}
	if !bytes.Contains(trace, []byte(`"type":"violation"`)) {
		t.Error("the trace lacks the violation")
	}
}

func TestBadConfig(t *testing.T) {
	huge := make([]byte, synod.MaxCommandSize+1)
	for want, spoil := range map[string]func(*Config[*shelf]){
		"is required":   func(c *Config[*shelf]) { c.Command = nil },
		"negative":      func(c *Config[*shelf]) { c.Runs = -1 },
		"from 1 to 7":   func(c *Config[*shelf]) { c.Nodes = 8 },
		"no fault":      func(c *Config[*shelf]) { c.Faults = "meteor" },
		"no fault 999":  func(c *Config[*shelf]) { c.Replay = "17:999" },
		"cannot replay": func(c *Config[*shelf]) { c.Replay = "17:x" },
		"no such file":  func(c *Config[*shelf]) { c.TraceFile = filepath.Join(t.TempDir(), "missing", "trace") },
		"at most":       func(c *Config[*shelf]) { c.Command = func(*rand.Rand) []byte { return huge } },
	} {
		cfg := shelves(sound)
		cfg.Runs = 1
		spoil(&cfg)
		expect(t, check(t, cfg), want)
	}
}
