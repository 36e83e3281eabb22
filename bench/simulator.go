package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/internal/sim/storesim"
)

// simulator measures how fast the store is simulated, with each engine on its smallest cluster.
func simulator(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("bench simulator", flag.ExitOnError)
	runs := flags.Uint64("runs", 50, "of each engine, with faults and without")
	var drawn charts
	drawn.register(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 || *runs < 1 {
		return errors.New("simulator takes only flags, and -runs must be positive")
	}
	table := tableHead("engine", "members", "faults", "simulated s per s of CPU", "CPU of a run, ms")
	var bars []bar
	for _, kind := range engines.All {
		for _, faults := range []string{"none", "all"} {
			kinds, err := search.Kinds().Parse(faults)
			if err != nil {
				return err
			}
			cfg := search.Config{NewWorkload: storesim.New, Engine: kind.Name, Nodes: max(3, kind.MinVoters), Kinds: kinds}
			simulated, cpu, err := simulate(ctx, cfg, *runs)
			if err != nil {
				return err
			}
			speed := simulated.Seconds() / cpu.Seconds()
			table += tableRow(kind.Name, digits(cfg.Nodes), faults, number(speed), number(milliseconds(cpu)/float64(*runs)))
			bars = append(bars, bar{label: kind.Name + ", faults: " + faults, values: []float64{speed}})
		}
	}
	return errors.Join(show(table), drawn.bars("simulator", "The simulator's speed", "simulated seconds per second of processor time", bars))
}

// simulate returns the time that passed in some runs, and the processor time that they took.
func simulate(ctx context.Context, cfg search.Config, runs uint64) (simulated, cpu time.Duration, err error) {
	before, _ := spent()
	for seed := uint64(1); seed <= runs && ctx.Err() == nil; seed++ {
		result := search.Run(cfg, seed)
		if result.Violation != nil {
			return 0, 0, fmt.Errorf("%s, seed %d: %w", cfg.Engine, seed, result.Violation)
		}
		simulated += result.Simulated
	}
	after, _ := spent()
	return simulated, after - before, context.Cause(ctx)
}
