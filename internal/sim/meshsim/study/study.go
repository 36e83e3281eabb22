package study

import (
	"context"
	"fmt"
	"math"
	"runtime"

	"gonum.org/v1/gonum/floats"

	"github.com/synod/synod/internal/base/chart"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/locksim"
	"github.com/synod/synod/internal/sim/meshsim"
)

const (
	// maxSize bounds the size of all the runs in progress.
	maxSize = 1_000_000
	// MaxCurves is how many runs of a study can be plotted.
	MaxCurves = 100
)

// A Study is a network and its readings. If it has no Readings, each seed draws its own.
type Study struct {
	locksim.Config // whose Seed is the first
	MaxRounds      int
	// Plotted gives each of the first MaxCurves runs its Curve.
	Plotted bool
}

// A Run is what is kept of each of many runs.
type Run struct {
	Seed            uint64 `json:"seed"`
	Rounds          Figure `json:"rounds"`
	Settled         bool   `json:"settled"`
	Messages        int    `json:"messages"`
	Bytes           int    `json:"bytes"`
	SimulatedRounds int    `json:"simulated_rounds"`
	Error           Figure `json:"error"` // the worst at the end
	*LockCounts

	Curve chart.Curve `json:"-"`
}

// LockCounts are the columns of the results table in the thesis that describes lock.
type LockCounts struct {
	Seconds   Figure `json:"seconds"`
	Exchanges int    `json:"exchanges"`
	OCU       int    `json:"ocu"`
	TimedOut  int    `json:"timed_out"`
}

// Check returns an error if the network is too large to simulate.
func (s Study) Check() error {
	if size := s.size(); size > maxSize {
		return fmt.Errorf("too large to simulate: (nodes + 2 × links) × quantities is %d, and the limit is %d", size, maxSize)
	}
	return nil
}

// size is what a run's memory grows with: each node, and each end of a link, holds every quantity.
func (s Study) size() int {
	holders := len(s.Names)
	for _, neighbours := range s.Neighbours {
		holders += len(neighbours)
	}
	return holders * len(s.Quantities)
}

// Scale returns that of the study's method.
func (s Study) Scale() Scale {
	if s.Method == locksim.Method {
		return Scale{1, locksim.Tolerance, "", "in units"}
	}
	return Scale{100, meshsim.Tolerance, "%", "as a share of the mean absolute reading"}
}

// Seeded returns the network of one seed.
func (s Study) Seeded(seed uint64) locksim.Config {
	if s.Seed = seed; s.Readings == nil {
		s.Readings = meshsim.RandomReadings(seed, len(s.Names), s.Quantities...)
	}
	return s.Config
}

// Run simulates one seed, unless ctx ends first.
func (s Study) Run(ctx context.Context, seed uint64) (Run, meshsim.Result, error) {
	config := s.Seeded(seed)
	config.Interrupt = ctx.Err
	var r locksim.Result
	var counts *LockCounts
	var err error
	if s.Method == locksim.Method {
		r, err = locksim.Run(config, s.MaxRounds)
		counts = &LockCounts{Figure(r.Seconds), r.Exchanges, r.Occupied, r.TimedOut}
	} else {
		r.Result, err = meshsim.Run(config.Config, s.MaxRounds)
	}
	if err != nil {
		return Run{}, r.Result, err
	}
	run := Run{
		Seed: seed, Rounds: Figure(r.Rounds), Settled: r.Settled, Messages: r.Messages, Bytes: r.Bytes,
		SimulatedRounds: r.Simulated, Error: Figure(r.Errors[len(r.Errors)-1]), LockCounts: counts,
	}
	if r.Rounds == meshsim.Never {
		run.Rounds = Figure(math.Inf(1))
	}
	if s.Plotted && seed-s.Seed < MaxCurves {
		run.Curve = chart.NewCurve(floats.ScaleTo(make([]float64, len(r.Errors)), s.Scale().Factor, r.Errors))
	}
	return run, r.Result, nil
}

// Sweep makes so many runs on every core, and calls progress after each. With an error, it
// returns those before the first that did not end.
func (s Study) Sweep(ctx context.Context, count int, progress func()) (runs []Run, err error) {
	type outcome struct {
		run Run
		err error
	}
	sim.EachSeed(s.Seed, count, min(runtime.GOMAXPROCS(0), maxSize/s.size()), func(seed uint64) (o outcome) {
		o.run, _, o.err = s.Run(ctx, seed)
		return o
	}, func(o outcome) bool {
		if err = o.err; err == nil {
			runs = append(runs, o.run)
			progress()
		}
		return err == nil
	})
	return runs, err
}

// Tracer gives each event its vector clock and passes it to write, until the trace is full.
func Tracer(write func(line any), full func() bool) func(meshsim.Traced) {
	var line struct {
		sim.Event
		Means []Figure `json:"means,omitempty"`
	}
	stamp := sim.WithClocks(func(e sim.Event) { line.Event = e })
	return func(t meshsim.Traced) {
		if !full() {
			stamp(t.Event)
			line.Means = Figures(t.Means)
			write(line)
		}
	}
}
