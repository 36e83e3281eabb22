package simulator

import (
	"cmp"
	"context"
	"errors"

	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/internal/sim/ledgersim"
	"github.com/synod/synod/internal/sim/locksim"
)

// lockRounds is far more than any of the lock method's networks needs.
const lockRounds = 5000

// Models charts simulated results, which are the same on any machine.
func Models(ctx context.Context, args []string) error {
	var charts report.Charts
	flags := plan.NewFlags("bench models", &charts)
	races := flags.Int("races", 200_000, "against a private miner, at each depth")
	runs := flags.Int("runs", 1000, "of the lock method, on each network")
	if err := flags.Parse(args); err != nil || charts == "" {
		return cmp.Or(err, errors.New("models only draws, so it needs -charts"))
	}
	return errors.Join(drawLock(charts, *runs), drawMining(ctx, charts, *races))
}

func drawMining(ctx context.Context, charts report.Charts, races int) error {
	table, err := ledgersim.Race{Power: 0.1, Depth: 5, Runs: races, Seed: 1}.Measure(func() bool { return ctx.Err() == nil })
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	level, paper, ahead := report.Series{Label: "draws level"}, report.Series{Label: "draws level, by the paper"}, report.Series{Label: "gets ahead"}
	for _, odds := range table {
		depth := float64(odds.Depth)
		level.Add(depth, 100*odds.Level)
		paper.Add(depth, 100*odds.Paper)
		ahead.Add(depth, 100*odds.Ahead)
	}
	return charts.Lines("mining", "A private miner with a tenth of the hash power", "depth of the block", "% of races", level, paper, ahead)
}

func drawLock(charts report.Charts, runs int) error {
	var bars report.Bars
	for _, network := range locksim.WorkedNetworks {
		for _, variant := range []string{"original", "default"} {
			var seconds []float64
			for run := range uint64(runs) {
				cfg := locksim.WorkedRun(network.Links, 1+run)
				cfg.Original = variant == "original"
				result, err := locksim.Run(cfg, lockRounds)
				if err != nil {
					return err
				}
				seconds = append(seconds, result.Seconds)
			}
			bars.Add(network.Name+", "+variant, seconds, 0)
		}
	}
	return charts.Bars("lock", "Time until four nodes agree, by the lock method", "simulated seconds", bars)
}
