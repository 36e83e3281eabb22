package simcmd

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/synod/synod/internal/sim/fault"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/search"
)

// seeds are the flags that say which runs to make.
type seeds struct {
	seed uint64
	runs int
}

func (s *seeds) registerSeeds(flags *pflag.FlagSet, runs string) {
	flags.Uint64Var(&s.seed, "seed", 1, "the seed of the first run; each further run has the next")
	flags.IntVar(&s.runs, "runs", 1, runs)
}

func (s *seeds) checkSeeds(mostRuns int) error {
	switch {
	case s.runs < 1 || s.runs > mostRuns:
		return command.Usagef("--runs must be from 1 to %d", mostRuns)
	case s.seed > math.MaxUint64-uint64(s.runs-1):
		return command.Usagef("--seed is too large to be followed by %d more", s.runs-1)
	}
	return nil
}

func (s *seeds) interruptedAfter(done int) error {
	return fmt.Errorf("interrupted; go on with --seed %d --runs %d", s.seed+uint64(done), s.runs-done)
}

// simFlags are the arguments of a simulation.
type simFlags struct {
	engine command.Choice
	nodes  int
	seeds
	faults   string
	only     fault.Numbers
	duration time.Duration
	trace    string
	length   time.Duration // the default of duration
}

// register adds the flags that all random searches have.
func (f *simFlags) register(cmd *cobra.Command, nodes string) {
	flags := cmd.Flags()
	flags.IntVar(&f.nodes, "nodes", 0, nodes+" (default: drawn from the seed)")
	f.registerSeeds(flags, "how many runs to make")
	flags.StringVar(&f.faults, "faults", "all", "all, none, or a comma-separated `list` of faults and groups")
	flags.Var(&f.only, "only", "keep only these faults of the seed's schedule: numbers such as 3,7, or none")
	flags.DurationVar(&f.duration, "duration", f.length, "the simulated time for which faults come and go")
	flags.StringVar(&f.trace, "trace", "", "write the events of one run to this `file`, as JSON Lines")
}

// config checks the flags against the faults and the sizes that a search has.
func (f *simFlags) config(cmd *cobra.Command, kinds fault.Catalogue, mostNodes int) (cfg search.Config, err error) {
	cfg = search.Config{Engine: f.engine.Value, Nodes: f.nodes, Only: f.only, Length: f.duration}
	if cfg.Kinds, err = kinds.Parse(f.faults); err != nil {
		return cfg, command.Usagef("%v", err)
	}
	fewest, reason := 1, ""
	if kind, _ := engines.Find(cfg.Engine); kind.Name == cfg.Engine {
		fewest, reason = kind.MinVoters, " for "+kind.Name
	}
	if cmd.Flags().Changed("nodes") && (f.nodes < fewest || f.nodes > mostNodes) {
		return cfg, command.Usagef("--nodes must be from %d to %d%s", fewest, mostNodes, reason)
	}
	return cfg, cmp.Or(f.checkSeeds(maxSimRuns), f.check(cmd))
}

func (f *simFlags) check(cmd *cobra.Command) error {
	switch {
	case f.duration < minSimDuration || f.duration > maxSimDuration:
		return command.Usagef("--duration must be from %v to %v", minSimDuration, maxSimDuration)
	case cmd.Flags().Changed("trace") && f.trace == "":
		return command.Usagef("--trace needs the name of a file")
	case f.runs > 1 && f.trace != "":
		return command.Usagef("--trace records one run, so leave out --runs and choose the run with --seed")
	case f.runs > 1 && f.only != nil:
		return command.Usagef("--only numbers the faults of one run, so leave out --runs and choose the run with --seed")
	}
	return nil
}

// replay returns the command line of one run.
func (f *simFlags) replay(cmd *cobra.Command, seed uint64, only fault.Numbers) string {
	line := fmt.Sprintf("%s --seed %d", cmd.CommandPath(), seed)
	if f.engine.Value != "" && f.engine.Value != engines.All[0].Name {
		line += " --engine " + f.engine.Value
	}
	if f.nodes != 0 {
		line += fmt.Sprint(" --nodes ", f.nodes)
	}
	if f.faults != "all" {
		line += " --faults " + strings.Join(strings.Fields(f.faults), "")
	}
	if f.duration != f.length {
		line += fmt.Sprint(" --duration ", f.duration)
	}
	if only != nil {
		line += " --only " + only.String()
	}
	return line
}
