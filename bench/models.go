package main

import (
	"context"
	"errors"
	"flag"

	"github.com/synod/synod/internal/sim/ledgersim"
	"github.com/synod/synod/internal/sim/locksim"
)

// lockRounds is far more than any of the lock method's networks needs.
const lockRounds = 5000

// models charts simulated results, which are the same on any machine.
func models(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("bench models", flag.ExitOnError)
	races := flags.Int("races", 200_000, "against a private miner, at each depth")
	runs := flags.Int("runs", 1000, "of the lock method, on each network")
	var drawn charts
	drawn.register(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 || drawn == "" || min(*races, *runs) < 1 {
		return errors.New("models takes only flags; it needs -charts, and -races and -runs must be positive")
	}
	return errors.Join(drawn.lock(*runs), drawn.mining(ctx, *races))
}

func (c charts) mining(ctx context.Context, races int) error {
	table, err := ledgersim.Race{Power: 0.1, Depth: 5, Runs: races, Seed: 1}.Measure(func() bool { return ctx.Err() == nil })
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	level, paper, ahead := series{label: "draws level"}, series{label: "draws level, by the paper"}, series{label: "gets ahead"}
	for _, odds := range table {
		depth := float64(odds.Depth)
		level.add(depth, 100*odds.Level)
		paper.add(depth, 100*odds.Paper)
		ahead.add(depth, 100*odds.Ahead)
	}
	return c.lines("mining", "A private miner with a tenth of the hash power", "depth of the block", "% of races", level, paper, ahead)
}

func (c charts) lock(runs int) error {
	var bars []bar
	for _, network := range locksim.WorkedNetworks {
		for _, variant := range []string{"original", "default"} {
			b := bar{label: network.Name + ", " + variant}
			for run := range uint64(runs) {
				cfg := locksim.WorkedRun(network.Links, 1+run)
				cfg.Original = variant == "original"
				result, err := locksim.Run(cfg, lockRounds)
				if err != nil {
					return err
				}
				b.values = append(b.values, result.Seconds)
			}
			bars = append(bars, b)
		}
	}
	return c.bars("lock", "Time until four nodes agree, by the lock method", "simulated seconds", bars)
}
