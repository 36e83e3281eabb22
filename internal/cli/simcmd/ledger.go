package simcmd

import (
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
