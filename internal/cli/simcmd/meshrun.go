package simcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/base/chart"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/cli/topologycmd"
	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/mesh/readings"
	"github.com/synod/synod/internal/sim/locksim"
	"github.com/synod/synod/internal/sim/meshsim"
	"github.com/synod/synod/internal/sim/meshsim/study"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/internal/web"
	"github.com/synod/synod/topology"
)

// A meshSim is a study, and the arguments that asked for it.
type meshSim struct {
	*meshSimFlags
	graph *topology.Graph
	study study.Study
}

func newMeshSim(f *meshSimFlags) (*meshSim, error) {
	g, err := topologycmd.Open(f.topology)
	if err != nil {
		return nil, err
	}
	config := meshsim.Config{
		Method: meshsim.Method(f.method.Value), Names: g.Names(), Quantities: []string{"value"}, Faults: meshsim.Faults{Loss: f.loss}, Seed: f.seed,
	}
	if f.isLock() || f.ui {
		config.Quantities = []string{"r", "g", "b"}
	}
	for node := range g.Len() {
		config.Neighbours = append(config.Neighbours, g.Neighbours(node))
	}
	var notes []string
	if f.values != "" {
		table, err := readings.Load(f.values, config.Names, f.weights)
		if err != nil {
			return nil, err
		}
		config.Quantities, config.Readings = table.Quantities, table.Readings
		if !f.isLock() { // which refuses all that they speak of
			notes = table.Notes
		}
	}
	s := study.Study{Config: locksim.Config{Config: config, Original: f.original}, MaxRounds: f.maxRounds, Plotted: f.plot != ""}
	if err := s.Check(); err != nil {
		return nil, err
	}
	if parts := len(g.Parts()); parts > 1 {
		notes = append(notes, fmt.Sprintf("the topology is disconnected: each of its %d parts finds its own mean", parts))
	}
	for _, note := range notes {
		fmt.Fprintf(os.Stderr, "note: %s\n", command.Escape(note))
	}
	return &meshSim{f, g, s}, nil
}

func (f *meshSimFlags) simulate(cmd *cobra.Command) error {
	s, err := newMeshSim(f)
	switch {
	case err != nil:
		return err
	case f.ui:
		page, err := web.NewPlayground(s.study.Seeded(f.seed))
		if err != nil {
			return err
		}
		return netflags.ServePage(cmd, f.uiPort, page)
	case f.runs == 1:
		run, outcome, err := s.runTraced(cmd)
		if err != nil {
			return command.OrInterrupted(err)
		}
		return s.show(cmd, s.report(run, outcome), []study.Run{run})
	}
	progress := newSimProgress(f.runs)
	runs, err := s.study.Sweep(cmd.Context(), f.runs, func() { progress.add(search.Result{}) }) // a mesh has no property to violate
	progress.end()
	if errors.Is(err, context.Canceled) {
		err = f.interruptedAfter(len(runs))
	}
	if len(runs) == 0 {
		return err
	}
	return errors.Join(err, s.show(cmd, s.summarise(runs), runs))
}

func (s *meshSim) show(cmd *cobra.Command, report command.Result, runs []study.Run) error {
	return errors.Join(command.Show(cmd, report), s.savePlot(runs), s.checkConverged(runs))
}

// runTraced makes the one run, and records it if --trace asks for that.
func (s *meshSim) runTraced(cmd *cobra.Command) (run study.Run, outcome meshsim.Result, err error) {
	if s.trace == "" {
		return s.study.Run(cmd.Context(), s.seed)
	}
	if nodes := s.graph.Len(); nodes > causal.MaxNodes {
		return run, outcome, fmt.Errorf("a trace holds up to %d nodes, and this network has %d", causal.MaxNodes, nodes)
	}
	trace, err := createTrace(s.trace, struct {
		causal.Header
		Engine     string   `json:"engine"`
		Seed       uint64   `json:"seed"`
		Quantities []string `json:"quantities"`
	}{causal.NewHeader("mesh", commandLine(cmd)), s.method.Value, s.seed, s.study.Quantities})
	if err != nil {
		return run, outcome, err
	}
	full := func() bool { return trace.bytes >= maxMeshTraceBytes }
	s.study.Trace = study.Tracer(trace.lines.Write, full)
	run, outcome, err = s.study.Run(cmd.Context(), s.seed)
	if full() {
		fmt.Fprintf(os.Stderr, "note: the trace has only the start of the run, as it reached the limit of %d MiB\n", maxMeshTraceBytes>>20)
	}
	return run, outcome, cmp.Or(err, trace.close(err == nil && !full() && cmd.Context().Err() == nil))
}

// commandLine says how a run was started, for people to read.
func commandLine(cmd *cobra.Command) string {
	words := []string{cmd.CommandPath()}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		value := f.Value.String()
		if strings.ContainsAny(value, ` "'`) {
			value = strconv.Quote(value)
		}
		if f.Name != "trace" && f.Name != "json" {
			words = append(words, "--"+f.Name+"="+value)
		}
	})
	return strings.Join(words, " ")
}

func (s *meshSim) savePlot(runs []study.Run) error {
	if s.plot == "" {
		return nil
	}
	runs = runs[:min(len(runs), study.MaxCurves)]
	m := s.study.Scale()
	c := chart.Convergence{
		Title: fmt.Sprintf("%s on %s, %s loss, %s",
			s.methodName(), command.Printable(filepath.Base(s.topology)), lossPercent(s.loss), seedRange(s.seed, len(runs))),
		YLabel: "worst node's error, " + m.Meaning, Unit: m.Unit, Target: m.Tolerance * m.Factor,
	}
	for _, run := range runs {
		c.Curves = append(c.Curves, run.Curve)
	}
	if err := c.Save(s.plot); err != nil {
		return fmt.Errorf("--plot: %w", err)
	}
	return nil
}

// checkConverged returns an error if some run never found the mean.
func (s *meshSim) checkConverged(runs []study.Run) error {
	missed, cutShort := 0, false
	for _, run := range runs {
		if !run.Rounds.IsNumber() {
			missed, cutShort = missed+1, cutShort || !run.Settled
		}
	}
	if missed == 0 {
		return nil
	}
	which, why := "the run", "the nodes settled on wrong values"
	if len(runs) > 1 {
		which = fmt.Sprintf("%d of %d runs", missed, len(runs))
	}
	if cutShort {
		why = fmt.Sprintf("--max-rounds ends a run after %s", command.CountOf(s.maxRounds, "round"))
	}
	return fmt.Errorf("%s did not find the mean to within %s; %s", which, s.study.Scale().Target(), why)
}
