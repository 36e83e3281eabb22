package simcmd

import (
	"errors"
	"fmt"

	"github.com/synod/synod/internal/sim"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/sim/search"
)

// A simSubject is what a random search tests: a cluster, or a network of gears.
type simSubject struct {
	paths     []string // the rare ones, which a report lists even if no run takes them
	checkOnly func(seed uint64) error
	run       func(seed uint64, trace *traceFile) search.Result // trace may be nil
	shrink    func(failed search.Result) (only []int, shrunk search.Result)
}

func clusterSubject(cfg search.Config, paths []string) simSubject {
	return simSubject{
		paths: paths, checkOnly: cfg.CheckOnly,
		run: func(seed uint64, trace *traceFile) search.Result {
			cfg := cfg
			if trace != nil {
				cfg.Trace = sim.WithClocks(func(e sim.Event) { trace.lines.Write(e) })
			}
			return search.Run(cfg, seed)
		},
		shrink: func(failed search.Result) ([]int, search.Result) { return search.Shrink(cfg, failed) },
	}
}

// sweep makes the runs that the flags ask for, and shows their report.
func (f *simFlags) sweep(cmd *cobra.Command, subject simSubject) (err error) {
	if err := subject.checkOnly(f.seed); err != nil {
		return command.Usagef("--only: %v", err)
	}
	var trace *traceFile
	if f.trace != "" {
		if trace, err = createTrace(f.trace, f.traceHeader(cmd)); err != nil {
			return err
		}
	}
	run := func(seed uint64) search.Result { return subject.run(seed, trace) }
	progress := newSimProgress(f.runs)
	summary := search.Sweep(cmd.Context(), run, f.seed, f.runs, progress.add)
	progress.end()
	var traceErr error
	if trace != nil {
		traceErr = trace.close()
	}

	report := f.report(cmd, subject, summary)
	if err := errors.Join(command.Show(cmd, report), traceErr); err != nil {
		return err
	}
	switch {
	case len(report.Violations) > 0:
		return fmt.Errorf("%d of %s violated a property", len(report.Violations), command.CountOf(report.Runs, "run"))
	case report.Runs < f.runs:
		return f.interruptedAfter(report.Runs)
	}
	return nil
}
