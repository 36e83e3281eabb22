package simcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/sim/ledgersim"
)

func newSimRace() *cobra.Command {
	var race ledgersim.Race
	cmd := &cobra.Command{
		Use:   "race",
		Short: "Measure how often a private miner undoes a block, against its depth",
		Long: `Let a miner with a share of the hash power work in private on a rival to one block, as in
section 11 of the Bitcoin paper. Both sides mine real blocks. Count how often it draws level
with a chain in which that block is so deep, and how often it gets ahead, which halts a node.`,
		Example: "  synod sim ledger race --power 0.1 --depth 5 --runs 100000",
		Args:    command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case !(race.Power > 0 && race.Power <= ledgersim.MaxPower):
				return command.Usagef("--power must be above 0 and at most %v", ledgersim.MaxPower)
			case race.Depth < 1 || race.Depth > 30:
				return command.Usagef("--depth must be from 1 to 30")
			case race.Runs < 1 || race.Runs > maxSimRuns:
				return command.Usagef("--runs must be from 1 to %d", maxSimRuns)
			}
			tuneForSimulation()
			rows, err := race.Measure(func() bool { return cmd.Context().Err() == nil })
			if err == nil && cmd.Context().Err() != nil {
				err = errors.New("interrupted")
			}
			if err != nil {
				return err
			}
			return command.Show(cmd, raceReport{race.Power, race.Runs, rows})
		},
	}
	flags := cmd.Flags()
	flags.Float64Var(&race.Power, "power", 0.1, "the private miner's `share` of all hash power")
	flags.IntVar(&race.Depth, "depth", 5, "measure each depth up to this many `blocks`")
	flags.IntVar(&race.Runs, "runs", 10_000, "how many races to run for each depth")
	flags.Uint64Var(&race.Seed, "seed", 1, "the seed")
	return cmd
}

type raceReport struct {
	Power  float64          `json:"power"`
	Runs   int              `json:"runs"`
	Depths []ledgersim.Odds `json:"depths"`
}

func (r raceReport) Text() string {
	rows := [][]string{{"depth", "paper", "draws level", "exactly", "gets ahead", "exactly"}}
	percent := func(p float64) string { return fmt.Sprintf("%.3f%%", 100*p) }
	for _, o := range r.Depths {
		rows = append(rows, []string{fmt.Sprint(o.Depth), percent(o.Paper), percent(o.Level), percent(o.LevelExact), percent(o.Ahead), percent(o.AheadExact)})
	}
	return command.Aligned(rows)
}
