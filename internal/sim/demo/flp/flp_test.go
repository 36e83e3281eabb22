package flp

import (
	"reflect"
	"regexp"
	"testing"
)

func always() bool { return true }

func TestNothingIsDecidedUntilTheSchedulerRelents(t *testing.T) {
	for nodes := MinNodes; nodes <= MaxNodes; nodes++ {
		for seed := range uint64(4) {
			cfg := Config{Nodes: nodes, Ballots: 1 + 20*int(seed), Seed: seed}
			r := Run(cfg, always)
			if r.Violation != nil || r.DecidedBefore != 0 || r.Thwarted != cfg.Ballots || r.Last.Ballot <= uint64(cfg.Ballots) || r.Delayed == 0 {
				t.Errorf("%+v gave %+v", cfg, r)
			}
			if !regexp.MustCompile(`^n[1-7]$`).MatchString(r.Value) || r.DecidedAt <= r.RelentedAt {
				t.Errorf("%+v decided %q at %v, having relented at %v", cfg, r.Value, r.DecidedAt, r.RelentedAt)
			}
		}
	}
}

func TestARunRepeats(t *testing.T) {
	cfg := Config{Nodes: 3, Ballots: 5, Seed: 7}
	if a, b := Run(cfg, always), Run(cfg, always); !reflect.DeepEqual(a, b) {
		t.Errorf("%+v, and then %+v", a, b)
	}
}

func TestAnInterruptedSchedulerRelents(t *testing.T) {
	if r := Run(Config{Nodes: 3, Ballots: MaxBallots}, func() bool { return false }); r.Thwarted != 0 || r.Value == "" || r.Violation != nil {
		t.Errorf("got %+v", r)
	}
}
