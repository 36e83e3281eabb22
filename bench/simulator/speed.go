// Package simulator measures how fast the simulator runs, and charts what it shows of
// the lock method and of mining.
package simulator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/internal/sim/storesim"
)

// Speed measures how fast the store is simulated, with each engine on its smallest cluster.
func Speed(ctx context.Context, args []string) error {
	var charts report.Charts
	flags := plan.NewFlags("bench simulator", &charts)
	runs := flags.Int("runs", 50, "of each engine, with faults and without")
	if err := flags.Parse(args); err != nil {
		return err
	}
	table := report.Head("engine", "members", "faults", "simulated s per s of CPU", "CPU of a run, ms")
	var bars report.Bars
	for _, kind := range engines.All {
		for _, faults := range []string{"none", "all"} {
			kinds, err := search.Kinds().Parse(faults)
			if err != nil {
				return err
			}
			cfg := search.Config{NewWorkload: storesim.New, Engine: kind.Name, Nodes: max(3, kind.MinVoters), Kinds: kinds}
			simulated, cpu, err := simulate(ctx, cfg, uint64(*runs))
			if err != nil {
				return err
			}
			speed := simulated.Seconds() / cpu.Seconds()
			table += report.Row(kind.Name, report.Number(cfg.Nodes), faults, report.Number(speed), report.Number(report.Ms(cpu)/float64(*runs)))
			bars.Add(kind.Name+", faults: "+faults, []float64{speed}, 0)
		}
	}
	return errors.Join(report.Show(table), charts.Bars("simulator", "The simulator's speed", "simulated seconds per second of processor time", bars))
}

// simulate returns the time that passed in some runs, and the processor time that they took.
func simulate(ctx context.Context, cfg search.Config, runs uint64) (simulated, cpu time.Duration, err error) {
	before, _ := load.Spent()
	for seed := uint64(1); seed <= runs && ctx.Err() == nil; seed++ {
		result := search.Run(cfg, seed)
		if result.Violation != nil {
			return 0, 0, fmt.Errorf("%s, seed %d: %w", cfg.Engine, seed, result.Violation)
		}
		simulated += result.Simulated
	}
	after, _ := load.Spent()
	return simulated, after - before, context.Cause(ctx)
}
