package locksim

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/averaging/lock"
	"github.com/synod/synod/internal/sim/meshsim"
)

func (n *Network) sums() (sums [3]int) {
	for _, node := range n.nodes {
		for channel, level := range node.Colour() {
			sums[channel] += int(level)
		}
	}
	return sums
}

// Exchanges overlap and collide here, as they do not in the worked run.
func TestWithoutLossTheSumsAreKeptThroughout(t *testing.T) {
	for _, f := range []family{thesis("01 12 23"), thesis("01 03 13 23"), tangle(0.2), tangle(0.5), tangle(1)} {
		for seed := range uint64(20) {
			n, err := New(f(seed))
			if err != nil {
				t.Fatal(err)
			}
			want, checked := n.sums(), 0
			for range 200 {
				if n.Step(); n.putting() {
					continue
				}
				if checked++; n.sums() != want {
					t.Fatalf("seed %d, round %d: the sums are %v, want %v", seed, n.round, n.sums(), want)
				}
			}
			if checked == 0 {
				t.Fatalf("seed %d: a PUT was always on its way", seed)
			}
		}
	}
}

func TestEachPartSettlesAtItsOwnMean(t *testing.T) {
	disconnected := 0
	for i, r := range tangle(0.2).runs(t, 50) {
		if !r.Settled || r.Rounds == meshsim.Never {
			t.Fatalf("run %d: settled is %v, and rounds %d", i, r.Settled, r.Rounds)
		}
		if len(r.Parts) > 1 {
			disconnected++
		}
		for _, part := range r.Parts {
			for _, node := range part.Nodes {
				if !slices.EqualFunc(r.Estimates[node], part.TrueMean, func(a, b float64) bool { return math.Abs(a-b) < 1 }) {
					t.Fatalf("run %d: node %d has %v, want %v", i, node, r.Estimates[node], part.TrueMean)
				}
			}
		}
	}
	if disconnected == 0 {
		t.Error("every network was connected")
	}
}

func TestTheOriginalAgreesOnTooLittle(t *testing.T) {
	for i, r := range shape(t, "grid:6x6").with(original).runs(t, 5) {
		if !r.Settled || r.Rounds != meshsim.Never || slices.Max(r.Drift) > -Tolerance {
			t.Errorf("run %d: settled is %v, rounds %d and the drift %v", i, r.Settled, r.Rounds, r.Drift)
		}
	}
}

func TestOnlyByDefaultDoLocksExpire(t *testing.T) {
	f := thesis("01 12 23").with(losing(0.3))
	expired := func(r Result) bool { return r.LocksExpired > 0 }
	if !slices.ContainsFunc(f.runs(t, 20), expired) {
		t.Error("no lock expired")
	}
	if slices.ContainsFunc(f.with(original).runs(t, 20), expired) {
		t.Error("an original lock expired")
	}
}

func TestALinkCarriesOneFrameARoundInOrder(t *testing.T) {
	n := &Network{used: map[[2]int]bool{}, waiting: []flight{
		{0, 1, []byte("a"), 0}, {0, 1, []byte("b"), 0}, {1, 0, []byte("c"), 0}, {0, 1, []byte("d"), 0}, {0, 2, []byte("e"), 0},
	}}
	for _, want := range []string{"ace", "b", "d", ""} {
		var got []byte
		for _, f := range n.depart() {
			got = append(got, f.frame...)
		}
		if string(got) != want {
			t.Fatalf("%q left, want %q", got, want)
		}
	}
}

func TestTheCountsOfOneExchange(t *testing.T) {
	// With this seed the first node to wake meets no other.
	r := run(t, thesis("01 02 03 12 13 23")(1))
	if want := (lock.Stats{Exchanges: 1, Averaged: 1}); r.Stats != want {
		t.Errorf("the stats are %+v, want %+v", r.Stats, want)
	}
	if r.Messages != 9 || r.Bytes != 9*19 || r.Rounds != r.Simulated || r.Seconds != float64(r.Rounds)/4 {
		t.Errorf("%d messages, %d bytes, %d rounds of %d, and %v seconds", r.Messages, r.Bytes, r.Rounds, r.Simulated, r.Seconds)
	}
}

func TestTheSeedDecidesTheRun(t *testing.T) {
	f := thesis("01 12 23").with(losing(0.1))
	if !reflect.DeepEqual(run(t, f(1)), run(t, f(1))) {
		t.Error("one seed gave two results")
	}
	if reflect.DeepEqual(run(t, f(1)), run(t, f(2))) {
		t.Error("two seeds gave one result")
	}
}

func TestARunIsBounded(t *testing.T) {
	config := thesis("01 12 23")(1)
	config.Faults.Loss = 1
	if r, err := Run(config, 50); err != nil || r.Simulated != 50 || r.Settled || r.Rounds != meshsim.Never || r.TimedOut == 0 {
		t.Errorf("got %+v, %v", r, err)
	}
	stop := errors.New("stop")
	config.Interrupt = func() error { return stop }
	if _, err := Run(config, 50); !errors.Is(err, stop) {
		t.Errorf("got %v", err)
	}
}

func TestWhatLockCannotCarryIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		`node "2": "g" is 256`:  func(c *Config) { c.Readings[2][1].Value = 256 * averaging.One },
		`node "2": "g" is -1`:   func(c *Config) { c.Readings[2][1].Value = -averaging.One },
		`node "2": "g" is 0.5`:  func(c *Config) { c.Readings[2][1].Value = averaging.One / 2 },
		"takes no weights":      func(c *Config) { c.Readings[2][1].Weight = 2 * averaging.One },
		"has no relays":         func(c *Config) { c.Readings[2] = nil },
		"3 quantities at most":  func(c *Config) { c.Quantities = []string{"r", "g", "b", "a"} },
		"the only fault":        func(c *Config) { c.Faults.Duplicate = 0.1 },
		"no room for a key":     func(c *Config) { c.Key = make([]byte, 16) },
		`"0" has 10 neighbours`: func(c *Config) { *c = shape(t, "star:11")(1) },
		"found no digit":        func(c *Config) { *c = wired(1, 11, func(low, high int) bool { return low < 5 && high >= 5 }) },
	} {
		if _, err := Run(thesis("01 12 23").with(spoil)(1), 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// lock.New refuses a node that shares its id with a neighbour, or whose neighbours share one.
func TestTenDigitsServeALargeNetwork(t *testing.T) {
	for _, name := range []string{"grid:20x20", "tree:255", "ring:101"} {
		if _, err := New(shape(t, name)(1)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
