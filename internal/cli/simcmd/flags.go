package simcmd

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/search"
)

// simFlags are the arguments of a simulation.
type simFlags struct {
	engine   command.Choice
	nodes    int
	seed     uint64
	runs     int
	faults   string
	only     faultNumbers
	duration time.Duration
	trace    string
	length   time.Duration // the default of duration
}

// register adds the flags that all random searches have.
func (f *simFlags) register(cmd *cobra.Command, nodes string) {
	flags := cmd.Flags()
	flags.IntVar(&f.nodes, "nodes", 0, nodes+" (default: drawn from the seed)")
	flags.Uint64Var(&f.seed, "seed", 1, "the seed of the first run; each further run has the next")
	flags.IntVar(&f.runs, "runs", 1, "how many runs to make")
	flags.StringVar(&f.faults, "faults", "all", "all, none, or a comma-separated `list` of faults and groups")
	flags.Var(&f.only, "only", "keep only these faults of the seed's schedule: numbers such as 3,7, or none")
	flags.DurationVar(&f.duration, "duration", f.length, "the simulated time for which faults come and go")
	flags.StringVar(&f.trace, "trace", "", "write the events of one run to this `file`, as JSON Lines")
}

func (f *simFlags) config(cmd *cobra.Command) (cfg search.Config, err error) {
	kind, err := engines.Find(f.engine.Value)
	if err != nil {
		return cfg, err
	}
	cfg = search.Config{Engine: kind.Name, Nodes: f.nodes, Only: f.only, Length: f.duration}
	if cfg.Kinds, err = search.Kinds().Parse(f.faults); err != nil {
		return cfg, command.Usagef("%v", err)
	}
	if cmd.Flags().Changed("nodes") && (f.nodes < kind.MinVoters || f.nodes > search.MaxNodes) {
		return cfg, command.Usagef("--nodes must be from %d to %d for %s", kind.MinVoters, search.MaxNodes, kind.Name)
	}
	return cfg, f.checkWith(cmd, cfg.CheckOnly)
}

// checkWith checks the flags, and then that the seed's schedule has the faults of --only.
func (f *simFlags) checkWith(cmd *cobra.Command, checkOnly func(seed uint64) error) error {
	if err := f.check(cmd); err != nil {
		return err
	}
	if err := checkOnly(f.seed); err != nil {
		return command.Usagef("--only: %v", err)
	}
	return nil
}

func (f *simFlags) check(cmd *cobra.Command) error {
	switch {
	case f.runs < 1 || f.runs > maxSimRuns:
		return command.Usagef("--runs must be from 1 to %d", maxSimRuns)
	case f.seed > math.MaxUint64-uint64(f.runs-1):
		return command.Usagef("--seed is too large to be followed by %d more", f.runs-1)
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
func (f *simFlags) replay(cmd *cobra.Command, seed uint64, only faultNumbers) string {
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

// faultNumbers is a flag that picks faults from a schedule. Nil is all of them.
type faultNumbers []int

func (n *faultNumbers) Set(list string) error {
	if *n = (faultNumbers{}); list == "none" {
		return nil
	}
	for word := range strings.SplitSeq(list, ",") {
		number, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil || number < 1 {
			return errors.New("want none, or numbers from 1 such as 3,7")
		}
		*n = append(*n, number)
	}
	return nil
}

func (n *faultNumbers) Type() string { return "list" }

func (n *faultNumbers) String() string {
	if *n != nil && len(*n) == 0 {
		return "none"
	}
	var words []string
	for _, number := range *n {
		words = append(words, strconv.Itoa(number))
	}
	return strings.Join(words, ",")
}
