package simcmd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/synod/synod/internal/base/chart"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/topologycmd"
	"github.com/synod/synod/internal/mesh/readings"
	"github.com/synod/synod/internal/sim/locksim"
	"github.com/synod/synod/internal/sim/meshsim"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/topology"
)

var errMeshSimInterrupted = errors.New("interrupted")

// A meshSim is a network and its readings, ready to be run with any seed.
type meshSim struct {
	*meshSimFlags
	graph  *topology.Graph
	config meshsim.Config // with no Readings, each seed draws its own
}

func newMeshSim(f *meshSimFlags) (*meshSim, error) {
	g, err := topologycmd.Open(f.topology)
	if err != nil {
		return nil, err
	}
	config := meshsim.Config{Names: g.Names(), Quantities: []string{"value"}, Faults: meshsim.Faults{Loss: f.loss}}
	if f.isLock() || f.ui {
		config.Quantities = []string{"r", "g", "b"}
	}
	config.Method = meshsim.Method(f.method.Value)
	for node := range g.Len() {
		config.Neighbours = append(config.Neighbours, g.Neighbours(node))
	}
	var notes []string
	if f.values != "" {
		table, err := readings.Load(f.values, config.Names, f.weights)
		if err != nil {
			return nil, err
		}
		config.Quantities, config.Readings = table.Quantities, table.Readings
		if !f.isLock() { // which refuses all that they speak of
			notes = table.Notes
		}
	}
	if size := meshSimSize(config); size > maxMeshSimSize {
		return nil, fmt.Errorf("too large to simulate: (nodes + 2 × links) × quantities is %d, and the limit is %d", size, maxMeshSimSize)
	}
	if parts := len(g.Parts()); parts > 1 {
		notes = append(notes, fmt.Sprintf("the topology is disconnected: each of its %d parts finds its own mean", parts))
	}
	for _, note := range notes {
		fmt.Fprintf(os.Stderr, "note: %s\n", command.Escape(note))
	}
	return &meshSim{f, g, config}, nil
}

// meshSimSize is what a run's memory grows with: each node, and each end of a link, holds every quantity.
func meshSimSize(config meshsim.Config) int {
	holders := len(config.Names)
	for _, neighbours := range config.Neighbours {
		holders += len(neighbours)
	}
	return holders * len(config.Quantities)
}

func (s *meshSim) seeded(seed uint64) locksim.Config {
	config := locksim.Config{Config: s.config, Original: s.original}
	if config.Seed = seed; config.Readings == nil {
		config.Readings = meshsim.RandomReadings(seed, len(config.Names), config.Quantities...)
	}
	return config
}

// run simulates one seed. Only lock fills in more than the embedded meshsim.Result.
func (s *meshSim) run(ctx context.Context, seed uint64) (locksim.Result, error) {
	config := s.seeded(seed)
	config.Interrupt = func() error {
		if ctx.Err() != nil {
			return errMeshSimInterrupted
		}
		return nil
	}
	if s.isLock() {
		return locksim.Run(config, s.maxRounds)
	}
	outcome, err := meshsim.Run(config.Config, s.maxRounds)
	return locksim.Result{Result: outcome}, err
}

// runAll shares the runs among the cores. With an error, it also returns the runs
// before the first that did not end.
func (s *meshSim) runAll(ctx context.Context) ([]meshRun, error) {
	runs, ended := make([]meshRun, s.runs), make([]bool, s.runs)
	progress := newSimProgress(s.runs)
	defer progress.end()
	var showing sync.Mutex
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxMeshSimSize/meshSimSize(s.config)))
	for i := 0; i < s.runs && groupCtx.Err() == nil; i++ {
		group.Go(func() error {
			seed := s.seed + uint64(i)
			outcome, err := s.run(groupCtx, seed)
			if err == nil {
				runs[i], ended[i] = s.condense(seed, outcome), true
				showing.Lock()
				defer showing.Unlock()
				progress.add(search.Result{}) // a mesh has no property to violate
			}
			return err
		})
	}
	err := group.Wait()
	if n := slices.Index(ended, false); n >= 0 {
		if err == nil || errors.Is(err, errMeshSimInterrupted) {
			err = fmt.Errorf("interrupted; go on with --seed %d --runs %d", s.seed+uint64(n), s.runs-n)
		}
		return runs[:n], err
	}
	return runs, nil
}

// checkConverged returns an error if some run never found the mean.
func (s *meshSim) checkConverged(runs []meshRun) error {
	missed, cutShort := 0, false
	for _, run := range runs {
		if !run.Rounds.isNumber() {
			missed, cutShort = missed+1, cutShort || !run.Settled
		}
	}
	if missed == 0 {
		return nil
	}
	which, why := "the run", "the nodes settled on wrong values"
	if len(runs) > 1 {
		which = fmt.Sprintf("%d of %d runs", missed, len(runs))
	}
	if cutShort {
		why = fmt.Sprintf("--max-rounds ends a run after %s", command.CountOf(s.maxRounds, "round"))
	}
	return fmt.Errorf("%s did not find the mean to within %s; %s", which, s.measure().target(), why)
}

// A meshRun is what is kept of each of many runs.
type meshRun struct {
	Seed            uint64 `json:"seed"`
	Rounds          figure `json:"rounds"`
	Settled         bool   `json:"settled"`
	Messages        int    `json:"messages"`
	Bytes           int    `json:"bytes"`
	SimulatedRounds int    `json:"simulated_rounds"`
	Error           figure `json:"error"` // the worst at the end
	*lockCounts

	curve chart.Curve
}

// lockCounts are the columns of the results table in the thesis that describes lock.
type lockCounts struct {
	Seconds   figure `json:"seconds"`
	Exchanges int    `json:"exchanges"`
	OCU       int    `json:"ocu"`
	TimedOut  int    `json:"timed_out"`
}

func (s *meshSim) condense(seed uint64, r locksim.Result) meshRun {
	run := meshRun{
		Seed: seed, Rounds: figure(r.Rounds), Settled: r.Settled, Messages: r.Messages, Bytes: r.Bytes,
		SimulatedRounds: r.Simulated, Error: figure(r.Errors[len(r.Errors)-1]),
	}
	if r.Rounds == meshsim.Never {
		run.Rounds = figure(math.Inf(1))
	}
	if s.isLock() {
		run.lockCounts = &lockCounts{figure(r.Seconds), r.Exchanges, r.Occupied, r.TimedOut}
	}
	if s.plot != "" && seed-s.seed < maxPlottedRuns {
		run.curve = s.measure().curve(r.Errors)
	}
	return run
}
