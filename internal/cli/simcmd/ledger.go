package simcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/ledgersim"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/ledger"
)

func newSimLedger() *cobra.Command {
	f := simFlags{engine: command.OneOf(append(engines.Names(), ledger.ProofOfWork)...), length: search.DefaultLength}
	cmd := &cobra.Command{
		Use:   "ledger",
		Short: "Check the ledger's blocks, receipts and forks under random faults",
		Long: `Run real ledger nodes on simulated clocks, networks and disks, under faults drawn from a
seed. Check that every receipt verifies, and that all nodes end with one chain that holds
each receipted transaction once. Under pow, check that shallow forks heal, and that a node
halts for a deep one and for nothing else.

The faults are those of sim store. Under pow they are:
  ` + strings.Join(ledgersim.MiningKinds(), ", "),
		Example: `  synod sim ledger --runs 1000
  synod sim ledger --engine pow --faults partition --json`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := f.ledgerConfig(cmd)
			if err != nil {
				return err
			}
			tuneForSimulation()
			return f.sweep(cmd, cfg, ledgersim.Paths(cfg.Engine), traceEvents)
		},
	}
	cmd.Flags().Var(&f.engine, "engine", "the ordering")
	f.register(cmd, fmt.Sprintf("the nodes to begin with, from 1 to %d", search.MaxNodes))
	cmd.Flag("duration").Usage += "; a third of the default under pbft"
	cmd.AddCommand(newSimRace())
	return cmd
}

func (f *simFlags) ledgerConfig(cmd *cobra.Command) (search.Config, error) {
	if f.length = ledgersim.DefaultLength(f.engine.Value); !cmd.Flags().Changed("duration") {
		f.duration = f.length
	}
	asked, err := f.config(cmd, search.Kinds(), search.MaxNodes)
	cfg := ledgersim.Configure(asked)
	if err != nil || cfg.Engine != ledger.ProofOfWork {
		return cfg, err
	}
	alien := func(word string) bool {
		word = strings.ToLower(strings.TrimSpace(word))
		return slices.Contains(search.Kinds().Names(), word) && !slices.Contains(ledgersim.MiningKinds(), word)
	}
	if slices.ContainsFunc(strings.Split(f.faults, ","), alien) || len(asked.Kinds) > 0 && len(cfg.Kinds) == 0 {
		return cfg, command.Usagef("under pow the faults are %s", strings.Join(ledgersim.MiningKinds(), ", "))
	}
	return cfg, nil
}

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
