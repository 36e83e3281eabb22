package simcmd

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/chart"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/topologycmd"
)

const (
	maxMeshSimRuns   = 100_000
	maxMeshSimRounds = 10_000_000
	// maxMeshTraceBytes is soon reached, as each event's clock may count every node.
	maxMeshTraceBytes = 128 << 20

	defaultMeshSimRounds = 10_000
	defaultLockSimRounds = 100_000
	playgroundTopology   = "grid:8x8"
)

// meshSimFlags are the arguments of a simulated mesh.
type meshSimFlags struct {
	topology        string
	method          command.Choice
	original        bool
	values, weights string
	loss            float64
	seeds
	maxRounds   int
	plot, trace string
	ui          bool
	uiPort      uint16
}

func newSimMesh() *cobra.Command {
	f := meshSimFlags{method: command.OneOf("tree", "flow", "lock")}
	cmd := &cobra.Command{
		Use:   "mesh --topology TOPOLOGY",
		Short: "Measure how fast a network of sensors finds its mean",
		Long: `Run the real averaging code on a simulated network. In a round each node may send
each neighbour one message. The result is the first round after which every node
stays at the true mean, to within 0.1% of the mean absolute reading (1 unit for
lock). It exits 1 if there is no such round. Equal arguments give the same result.

` + topologycmd.Help + `

The file of --values has a header, then a node's name and one cell for each
quantity in each row. A node with no reading is a relay.`,
		Example: `  synod sim mesh --topology grid:8x8 --loss 0.3 --plot grid.png
  synod sim mesh --topology sensors.dot --values readings.csv --json
  synod sim mesh --topology ring:4 --method lock --runs 1000
  synod sim mesh --ui`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(f.checkViewing(cmd), f.checkSeeds(maxMeshSimRuns), f.check(cmd)); err != nil {
				return err
			}
			return f.simulate(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.topology, "topology", "", "a DOT or GML `file`, or a shape such as grid:8x8")
	flags.Var(&f.method, "method", "the averaging protocol")
	flags.BoolVar(&f.original, "original", false, "run lock as first published: no lock timeout, and remainders dropped")
	flags.StringVar(&f.values, "values", "", "a CSV `file` of readings (default: integers from 0 to 255, drawn from the seed)")
	flags.StringVar(&f.weights, "weights", "", "the `column` of --values that holds each node's weight")
	flags.Float64Var(&f.loss, "loss", 0, "the chance, from 0 to 1, that a message is lost")
	f.registerSeeds(flags, "how many runs to make; several are summarised")
	flags.IntVar(&f.maxRounds, "max-rounds", 0,
		fmt.Sprintf("end a run after this many rounds (default %d, or %d for lock)", defaultMeshSimRounds, defaultLockSimRounds))
	flags.StringVar(&f.plot, "plot", "", "draw the worst error of each round in this .png or .svg `file`")
	flags.StringVar(&f.trace, "trace", "", "write the run's events to this `file`, for synod trace")
	flags.BoolVar(&f.ui, "ui", false, "serve a page on which to watch and change the network (default topology "+playgroundTopology+")")
	flags.Uint16Var(&f.uiPort, "ui-port", 0, "the `port` of that page (default any free one)")
	return cmd
}

func (f *meshSimFlags) isLock() bool { return f.method.Value == "lock" }

// check also fills in the default that depends on the method.
func (f *meshSimFlags) check(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	if !given("max-rounds") {
		if f.maxRounds = defaultMeshSimRounds; f.isLock() {
			f.maxRounds = defaultLockSimRounds
		}
	}
	switch {
	case f.topology == "":
		return command.Usagef("--topology must name a file, or a shape such as grid:8x8")
	case given("values") && f.values == "":
		return command.Usagef("--values needs the name of a file")
	case given("weights") && (f.weights == "" || f.values == ""):
		return command.Usagef("--weights must name a column in the file of --values")
	case f.original && !f.isLock():
		return command.Usagef("--original is for --method lock")
	case !(f.loss >= 0 && f.loss <= 1):
		return command.Usagef("--loss must be from 0 to 1, such as 0.3 for 30%%")
	case f.maxRounds < 1 || f.maxRounds > maxMeshSimRounds:
		return command.Usagef("--max-rounds must be from 1 to %d", maxMeshSimRounds)
	case given("plot"):
		return checkPlotPath(f.plot)
	}
	return nil
}

// checkPlotPath finds the likely mistakes before a long simulation, not after it.
func checkPlotPath(path string) error {
	if _, err := chart.Format(path); err != nil {
		return command.Usagef("--plot: %v", err)
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("--plot: %w", err)
	}
	return nil
}

// checkViewing checks --ui and --trace, and fills in the topology that --ui implies.
func (f *meshSimFlags) checkViewing(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	switch {
	case given("trace") && (f.trace == "" || f.runs != 1):
		return command.Usagef("--trace needs the name of a file, and records one run")
	case given("ui-port") && !f.ui:
		return command.Usagef("--ui-port is for --ui")
	case !f.ui:
		return nil
	}
	for _, flag := range []string{"runs", "max-rounds", "plot", "trace"} {
		if given(flag) {
			return command.Usagef("--%s does not go with --ui", flag)
		}
	}
	if !given("topology") {
		f.topology = playgroundTopology
	}
	return nil
}
