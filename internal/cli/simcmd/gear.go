package simcmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/gearsim"
	"github.com/synod/synod/internal/sim/search"
)

func newSimGear() *cobra.Command {
	f := simFlags{length: gearsim.DefaultLength}
	cmd := &cobra.Command{
		Use:   "gear",
		Short: "Check a gear network's values, snapshots and verdicts under random faults",
		Long: `Run real gear nodes on a simulated network, as a bank whose gears compete for coins, under
faults drawn from a seed. Check that no value is lost, doubled or reordered, that each
snapshot has the bank's total, and that termination and deadlock are reported when true
and only then.

The faults are in the groups network, process and operator:
  ` + strings.Join(gearsim.Kinds().Names(), ", "),
		Example: `  synod sim gear --runs 1000
  synod sim gear --seed 7 --faults partition,crash --trace run.jsonl`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := f.config(cmd, gearsim.Kinds(), gearsim.MaxNodes)
			if err != nil {
				return err
			}
			return f.sweep(cmd, gearsim.Configure(cfg, nil), gearsim.Paths, traceGears)
		},
	}
	f.register(cmd, fmt.Sprintf("the nodes, from 1 to %d", gearsim.MaxNodes))
	return cmd
}

func traceGears(cfg search.Config, lines *causal.Writer) search.Config {
	cfg.Trace = func(e sim.Event) { lines.Write(e) }
	return gearsim.Configure(cfg, func(at time.Duration, node string, e dataflow.Traced) { lines.Write(causal.OfGear(int64(at), node, e)) })
}
