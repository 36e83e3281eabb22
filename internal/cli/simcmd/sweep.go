package simcmd

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/sim/search"
)

// sweep makes the runs that the flags ask for, and shows their report. That lists the
// rare paths even if no run takes them.
func (f *simFlags) sweep(cmd *cobra.Command, cfg search.Config, paths []string, traced func(search.Config, *causal.Writer) search.Config) (err error) {
	if err := cfg.CheckOnly(f.seed); err != nil {
		return command.Usagef("--only: %v", err)
	}
	var trace *traceFile
	first := cfg // and not for the runs that shrink a failure
	if f.trace != "" {
		if trace, err = createTrace(f.trace, f.traceHeader(cmd)); err != nil {
			return err
		}
		first = traced(cfg, trace.lines)
	}
	progress := newSimProgress(f.runs)
	summary := search.Campaign(cmd.Context(), first, f.seed, f.runs, progress.add)
	progress.end()
	var traceErr error
	if trace != nil {
		traceErr = trace.close(summary.Runs > 0)
	}

	report := f.report(cmd, cfg, paths, summary)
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

type simReport struct {
	Runs             int            `json:"runs"`
	Violations       []simViolation `json:"violations"`
	SimulatedSeconds float64        `json:"simulated_seconds"`
	Operations       int            `json:"operations"`
	Digest           string         `json:"digest"`
	Paths            map[string]int `json:"paths"`
}

type simViolation struct {
	Seed      uint64     `json:"seed"`
	Nodes     int        `json:"nodes"`
	Property  string     `json:"property"`
	Detail    string     `json:"detail"`
	AtSeconds float64    `json:"at_seconds"`
	Shrunk    bool       `json:"shrunk"`
	Faults    []simFault `json:"faults"`
	Replay    string     `json:"replay"`
}

type simFault struct {
	Number     int     `json:"number"`
	Kind       string  `json:"kind"`
	AtSeconds  float64 `json:"at_seconds"`
	ForSeconds float64 `json:"for_seconds"`
	What       string  `json:"what"`
}

// report shrinks the first failure of each property, since shrinking takes many
// runs and the others are likely to have the same cause.
func (f *simFlags) report(cmd *cobra.Command, cfg search.Config, paths []string, summary search.Summary) simReport {
	report := simReport{
		Runs: summary.Runs, Violations: []simViolation{}, SimulatedSeconds: summary.Simulated.Seconds(),
		Operations: summary.Operations, Digest: summary.Digest, Paths: map[string]int{},
	}
	for _, path := range paths {
		report.Paths[path] = 0
	}
	maps.Copy(report.Paths, summary.Reached)
	seen := map[string]bool{}
	for _, failed := range summary.Failures {
		property, only := failed.Violation.Property, []int(f.only)
		shrink := !seen[property] && cmd.Context().Err() == nil
		if seen[property] = true; shrink {
			fmt.Fprintf(os.Stderr, "seed %d violates %s; shrinking its faults\n", failed.Seed, property)
			only, failed = search.Shrink(cfg, failed)
		}
		violation := newSimViolation(failed)
		violation.Shrunk, violation.Replay = shrink, f.replay(cmd, failed.Seed, only)
		report.Violations = append(report.Violations, violation)
	}
	return report
}

func newSimViolation(r search.Result) simViolation {
	v := simViolation{
		Seed: r.Seed, Nodes: r.Nodes, Property: r.Violation.Property, Detail: r.Violation.Detail,
		AtSeconds: r.Violation.At.Seconds(), Faults: []simFault{},
	}
	for _, f := range r.Inflicted {
		v.Faults = append(v.Faults, simFault{Number: f.Number, Kind: f.Kind, AtSeconds: f.At.Seconds(), ForSeconds: f.Length.Seconds(), What: f.What})
	}
	return v
}

func (r simReport) Text() string {
	var b strings.Builder
	for _, v := range r.Violations {
		b.WriteString(v.Text() + "\n")
	}
	var reached int
	for _, count := range r.Paths {
		reached += min(count, 1)
	}
	simulated := time.Duration(r.SimulatedSeconds * float64(time.Second)).Round(100 * time.Millisecond)
	fmt.Fprintf(&b, "runs        %s\nviolations  %d\nsimulated   %v\noperations  %s\nrare paths  %d of %d reached\ndigest      %s\n",
		humanize.Comma(int64(r.Runs)), len(r.Violations), simulated, humanize.Comma(int64(r.Operations)), reached, len(r.Paths), r.Digest)
	return b.String()
}

func (v simViolation) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d, %s: %s violated at %.3fs\n", v.Seed, command.CountOf(v.Nodes, "node"), v.Property, v.AtSeconds)
	for line := range strings.Lines(v.Detail) {
		fmt.Fprintf(&b, "  %s\n", command.Escape(strings.TrimSpace(line)))
	}
	switch {
	case !v.Shrunk:
	case len(v.Faults) == 0:
		b.WriteString("It takes no fault at all.\n")
	default:
		b.WriteString("These faults are enough:\n")
		for _, f := range v.Faults {
			lasting := ""
			if f.ForSeconds > 0 {
				lasting = fmt.Sprintf(" (for %.3fs)", f.ForSeconds)
			}
			fmt.Fprintf(&b, "  %3d  at %6.3fs  %s%s\n", f.Number, f.AtSeconds, f.What, lasting)
		}
	}
	return b.String() + "Replay it with:\n  " + v.Replay + "\n"
}

// progressLinePeriod is the time between lines of progress in a log.
const progressLinePeriod = 10 * time.Second

// simProgress shows on standard error how far a simulation has come.
type simProgress struct {
	bar                 *progressbar.ProgressBar // nil unless there is a terminal
	total, done, failed int
	lastLine            time.Time
}

func newSimProgress(runs int) *simProgress {
	p := &simProgress{total: runs, lastLine: time.Now()}
	if runs > 1 && term.IsTerminal(int(os.Stderr.Fd())) {
		p.bar = progressbar.NewOptions(runs, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return p
}

// add counts a run. A progress bar that cannot be drawn is no reason to stop.
func (p *simProgress) add(r search.Result) (more bool) {
	if p.done++; r.Violation != nil {
		p.failed++
	}
	switch {
	case p.bar != nil:
		p.bar.Describe(fmt.Sprint(p.failed, " failed"))
		_ = p.bar.Add(1)
	case time.Since(p.lastLine) >= progressLinePeriod && p.done < p.total:
		p.lastLine = time.Now()
		fmt.Fprintf(os.Stderr, "%d of %d runs, %d failed\n", p.done, p.total, p.failed)
	}
	return true
}

func (p *simProgress) end() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
