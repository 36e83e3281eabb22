package synodtest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
	"github.com/synod/synod/internal/sim/search"
)

// investigate shrinks and pinpoints a failure, and returns its report. The run
// has a violation, or a diagnosis, or both.
func (p plan) investigate(t *testing.T, run search.Result, cause *diagnosis) error {
	only := p.search.Only
	if run.Violation != nil {
		only, run = search.Shrink(p.search, run)
	}
	again, h, err := p.rerun(run.Seed, only)
	if again.Violation != nil {
		run, cause = again, cmp.Or(diagnose(t, p.subject, h), cause) // so that both speak of the same slots
	}

	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("synodtest: %s violated, with seed %d and %d founders", property(run, cause), run.Seed, run.Nodes)
	if v := run.Violation; v != nil {
		line("at %v: %s", v.At.Round(time.Millisecond), v.Detail)
	}
	if cause != nil {
		line("cause: %s\n  Outside any cluster, %s %s", cause.advice, cause.finding, cause.where)
	}
	if run.Violation != nil {
		line("faults: %s", listFaults(run.Inflicted))
	}
	line("replay: %s=%s go test -run %s", replayEnv, formatReplay(run.Seed, only), runPattern(t.Name()))
	if cause != nil && cause.property == cluster.Determinism || run.Violation != nil && again.Violation == nil {
		line("  The machine is not deterministic, so a replay may fail elsewhere, or pass.")
	}
	if p.traceFile != "" && err == nil {
		line("trace: %s", p.traceFile)
	}
	return errors.Join(errors.New(strings.TrimSpace(b.String())), err)
}

// property prefers the diagnosis, as the cluster can only guess why members differ.
func property(run search.Result, cause *diagnosis) string {
	if v := run.Violation; cause == nil || v != nil && (v.Property == propertyInvariant || v.Property == propertyNoPanic) {
		return v.Property
	}
	return cause.property
}

// rerun makes a run that compares states after every step, and not only at
// snapshots, so that it finds the first difference. It writes the trace.
func (p plan) rerun(seed uint64, only []int) (_ search.Result, _ history, err error) {
	cfg, w := p.search, newWorkload(p.subject)
	cfg.Only, cfg.DigestEveryStep, cfg.NewWorkload = only, true, func() search.Workload { return w }
	var trace bytes.Buffer
	var lines *causal.Writer
	if p.traceFile != "" {
		lines = causal.NewWriter(&trace, causal.NewHeader("synodtest", fmt.Sprint("seed ", seed))) // plain data, into memory
		cfg.Trace = sim.WithClocks(func(e sim.Event) { lines.Write(e) })
	}
	result := search.Run(cfg, seed)
	if p.traceFile != "" {
		lines.Finish()
		err = os.WriteFile(p.traceFile, trace.Bytes(), 0o600)
	}
	return result, historyOf(w.cluster), err
}

func listFaults(faults []fault.Inflicted) string {
	if len(faults) == 0 {
		return "none are needed"
	}
	list := strconv.Itoa(len(faults))
	for _, f := range faults {
		list += fmt.Sprintf("\n  at %v, %s: %s", f.At.Round(time.Millisecond), f.Kind, f.What)
	}
	return list
}

// runPattern returns the -run argument for one test, quoted for a shell.
func runPattern(test string) string {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^") + "$"
	return "'" + strings.ReplaceAll(pattern, "'", `'\''`) + "'"
}

// formatReplay gives "17" for a seed with all its faults, "17:" for none of them,
// and "17:2,5" for two.
func formatReplay(seed uint64, only fault.Numbers) string {
	if only == nil {
		return strconv.FormatUint(seed, 10)
	}
	return fmt.Sprintf("%d:%s", seed, strings.TrimPrefix(only.String(), "none"))
}

func parseReplay(text string) (seed uint64, only fault.Numbers, err error) {
	head, list, limited := strings.Cut(text, ":")
	if seed, err = strconv.ParseUint(head, 10, 64); err == nil && limited {
		err = only.Set(cmp.Or(strings.Trim(list, ","), "none"))
	}
	if err != nil {
		return 0, nil, fmt.Errorf("cannot replay %q; give a seed and perhaps its faults, as in 17 or 17:2,5", text)
	}
	return seed, only, nil
}
