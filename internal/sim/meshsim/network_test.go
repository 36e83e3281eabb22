package meshsim

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
)

func TestResultOfADisconnectedNetwork(t *testing.T) {
	r, err := Run(Config{
		Names:      []string{"a", "b", "c"},
		Neighbours: [][]int{{1, 1, 0}, {0}},
		Readings:   [][]averaging.Reading{{reading("y", 1, 0)}, {reading("y", 2, 0), reading("x", 5, 0)}, {reading("y", 9, 0)}},
	}, 100)
	must(t, err)
	got := fmt.Sprint(r.Nodes, r.Links, r.Quantities, r.TrueMean, r.Parts, r.Estimates, r.Settled)
	if want := "3 1 [y x] [4 5] [{[0 1] [1.5 5]} {[2] [9 NaN]}] [[1.5 5] [1.5 5] [9 NaN]] true"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if len(r.Errors) != r.Simulated+1 || r.Errors[r.Rounds-1] <= Tolerance || slices.Max(r.Errors[r.Rounds:]) > Tolerance {
		t.Errorf("rounds %d of %d do not fit the errors %v", r.Rounds, r.Simulated, r.Errors)
	}
}

func TestNewsTravelsOneHopARound(t *testing.T) {
	eachMethod(t, func(t *testing.T, method Method) {
		n := start(t, configOf(t, "line:8", method, 1))
		rest(t, n, 1000)
		before, messages := n.Estimate(7).Quantities[0], n.Result().Messages
		must(t, n.SetReadings(0, reading("v", 100_000, 0)))
		for range 7 {
			n.Step()
		}
		if got, sent := n.Estimate(7).Quantities[0], n.Result().Messages-messages; got != before || sent > 7*2*7 {
			t.Errorf("after 7 rounds and %d datagrams, node 7 went from %v to %v", sent, before, got)
		}
	})
}

func TestARunThatIsNeverRight(t *testing.T) {
	config := configOf(t, "line:3", Tree, 1)
	config.Faults.Loss = 1
	if r, err := Run(config, 50); err != nil || r.Rounds != Never || r.Simulated != 50 {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestARunCanBeInterrupted(t *testing.T) {
	config, stop := configOf(t, "line:3", Tree, 1), errors.New("stop")
	config.Interrupt = func() error { return stop }
	if _, err := Run(config, 50); !errors.Is(err, stop) {
		t.Errorf("got %v", err)
	}
}

func TestBadConfigs(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"unknown method":  func(c *Config) { c.Method = "gossip" },
		"no nodes":        func(c *Config) { *c = Config{} },
		"more than the 2": func(c *Config) { c.Names = c.Names[:2] },
		"no such node":    func(c *Config) { c.Neighbours[0] = []int{3} },
		"taken":           func(c *Config) { c.Names[1] = "0" },
		"between 0 and 1": func(c *Config) { c.Faults.Loss = math.NaN() },
		"out of range":    func(c *Config) { c.Readings[1][0].Value = averaging.MaxValue + 1 },
		"at least 16":     func(c *Config) { c.Key = []byte("short") },
	} {
		config := configOf(t, "line:3", Tree, 1)
		spoil(&config)
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A change to a protocol changes these digests. A change of processor must not.
func TestResultsAreTheSameEverywhere(t *testing.T) {
	for method, want := range map[Method]string{Tree: "43f6945bb771a7fb", Flow: "c834c325f309430b"} {
		config := configOf(t, "grid:5x4", method, 7)
		config.Faults = Faults{Loss: 0.2, Duplicate: 0.1, Reorder: 0.1}
		config.Readings[3][0].Weight = averaging.One / 3
		r, err := Run(config, 1000)
		must(t, err)
		if got := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, r))); got != want {
			t.Errorf("%s: the digest is %s, want %s", method, got, want)
		}
	}
}
