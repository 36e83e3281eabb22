package simcmd

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/internal/sim/storesim"
)

const (
	maxSimRuns     = 1_000_000_000
	minSimDuration = 100 * time.Millisecond
	maxSimDuration = 10 * time.Minute
	// A run makes much garbage and keeps little, so memory buys speed cheaply.
	simGCPercent = 800
	simSoftLimit = 2 << 30
)

// New returns the command sim.
func New() *cobra.Command {
	return command.Group(&cobra.Command{
		Use:     "sim",
		Short:   "Run clusters under simulated faults, and check them",
		Example: "  synod sim store --runs 100",
	}, "something to simulate, such as store",
		newSimStore(storesim.New), newSimGenerals(), newSimFLP(), newSimMesh(), newSimGear(), newSimLedger())
}

func newSimStore(newWorkload func() search.Workload) *cobra.Command {
	f := simFlags{engine: command.OneOf(engines.Names()...), length: search.DefaultLength}
	cmd := &cobra.Command{
		Use:   "store",
		Short: "Check the store's keys, watches and leases under random faults",
		Long: `Run the real replica and store on simulated clocks, networks and disks, under
faults drawn from a seed, and check every guarantee. Equal arguments give the
same run on any machine. A failure is shrunk to a few faults, and comes with the
command that replays it.

The faults are in the groups network, process, disk, operator and, for pbft, byzantine:
` + kindList(),
		Example: `  synod sim store --runs 1000
  synod sim store --nodes 5 --faults partition,disk --json
  synod sim store --seed 7 --only 3,9 --trace run.jsonl`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := f.config(cmd, search.Kinds(), search.MaxNodes)
			if err != nil {
				return err
			}
			cfg.NewWorkload = newWorkload
			tuneForSimulation()
			return f.sweep(cmd, cfg, slices.Concat(cluster.Paths(cfg.Engine), search.Paths, storesim.Paths, storesim.AccessPaths(cfg.Engine)), traceEvents)
		},
	}
	cmd.Flags().Var(&f.engine, "engine", "the consensus engine")
	f.register(cmd, fmt.Sprintf("the members to begin with, from 1 to %d", search.MaxNodes))
	return cmd
}

func tuneForSimulation() {
	runtime.MemProfileRate = 0
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(simGCPercent)
		debug.SetMemoryLimit(simSoftLimit)
	}
}

func kindList() string {
	var lines []string
	for kinds := range slices.Chunk(search.Kinds().Names(), 6) {
		lines = append(lines, "  "+strings.Join(kinds, ", "))
	}
	return strings.Join(lines, ",\n")
}
