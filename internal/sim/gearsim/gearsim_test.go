package gearsim

import (
	"slices"
	"testing"

	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/sim/search"
)

func sweep(t *testing.T, cfg search.Config, seed uint64, runs int, progress func(search.Result) bool) search.Summary {
	return search.Campaign(t.Context(), cfg, seed, runs, progress)
}

var usual = Configure(search.Config{}, nil)

func always(search.Result) bool { return true }

func TestSeedsViolateNothingAndReachEveryPath(t *testing.T) {
	s := sweep(t, usual, 1, 300, always)
	for _, f := range s.Failures {
		t.Errorf("seed %d: %v", f.Seed, f.Violation)
	}
	t.Log(s.Operations, "gears ran;", s.Reached)
	for _, path := range Paths {
		if s.Reached[path] == 0 {
			t.Errorf("no run reached %q", path)
		}
	}
}

func TestASeedRepeats(t *testing.T) {
	first, again, other := sweep(t, usual, 1, 10, always), sweep(t, usual, 1, 10, always), sweep(t, usual, 2, 10, always)
	if first.Digest != again.Digest || first.Digest == other.Digest {
		t.Errorf("seed 1 gave %s and %s, and seed 2 gave %s", first.Digest, again.Digest, other.Digest)
	}
}

func onRun(f func(*dataflow.Run)) func(any) {
	return func(output any) {
		if run, ok := output.(*dataflow.Run); ok {
			f(run)
		}
	}
}

func onSnapshot(f func(*dataflow.Snapshot)) func(any) {
	return func(output any) {
		if request, ok := output.(*dataflow.SnapshotRequest); ok {
			f(request.Snapshot)
		}
	}
}

func onHolding(f func(*dataflow.Holding)) func(any) {
	return onSnapshot(func(s *dataflow.Snapshot) {
		for _, p := range s.Parts {
			for i := range p.Holdings {
				f(&p.Holdings[i])
			}
		}
	})
}

func onTwoTakes(f func(a, b *dataflow.Value)) func(any) {
	return onRun(func(run *dataflow.Run) {
		if in := run.Gear.Inputs; len(in) > 1 && in[0] == in[1] && !in[0].Peek {
			f(&run.Values[0], &run.Values[1])
		}
	})
}

func swapVerdict(from, to dataflow.Verdict) func(any) {
	return onSnapshot(func(s *dataflow.Snapshot) {
		if s.Verdict == from {
			s.Verdict = to
		}
	})
}

var doubling = onTwoTakes(func(a, b *dataflow.Value) { *b = *a })

func TestCheckersCatchDoctoredHistories(t *testing.T) {
	for _, c := range []struct {
		lie, property string
		doctor        func(any)
	}{
		{"a value comes twice", "once", doubling},
		{"two values change places", "order", onTwoTakes(func(a, b *dataflow.Value) { *a, *b = *b, *a })},
		{"a coin of no worth vanishes", "no-loss", onRun(func(run *dataflow.Run) { run.Gear.Body.(*teller).mint("", "nowhere", 0) })},
		{"values in flight are left out", "conservation", onHolding(func(h *dataflow.Holding) {
			if h.Place == dataflow.InFlight {
				h.Values = nil
			}
		})},
		{"a reserved value counts twice", "once", onHolding(func(h *dataflow.Holding) {
			if h.Place == dataflow.Reserved {
				h.Values = slices.Repeat(h.Values, 2)
			}
		})},
		{"a queue overflows", "bounded", onHolding(func(h *dataflow.Holding) {
			if h.Place == dataflow.NoRoom {
				h.Place = dataflow.Queued
			}
		})},
		{"a running network is called deadlocked", "sound", swapVerdict(dataflow.Running, dataflow.Deadlocked)},
		{"a deadlock is called termination", "sound", swapVerdict(dataflow.Deadlocked, dataflow.Terminated)},
		{"termination is called a deadlock", "sound", swapVerdict(dataflow.Terminated, dataflow.Deadlocked)},
		{"a deadlock is not reported", "complete", swapVerdict(dataflow.Deadlocked, dataflow.Running)},
		{"termination is not reported", "complete", swapVerdict(dataflow.Terminated, dataflow.Idle)},
		{"a gear is forgotten", "progress", onRun(func(run *dataflow.Run) {
			if !slices.ContainsFunc(run.Gear.Inputs, func(in dataflow.Input) bool { return !in.Peek }) {
				run.Err = errAsked // after the books have its successor
			}
		})},
	} {
		t.Run(c.lie, func(t *testing.T) {
			s := sweep(t, configure(search.Config{Kinds: []string{}}, nil, c.doctor), 1, 100, func(r search.Result) bool { return r.Violation == nil })
			if len(s.Failures) == 0 || s.Failures[0].Violation.Property != c.property {
				t.Errorf("want a violation of %s, got %+v", c.property, s.Failures)
			}
		})
	}
}

func TestShrinkDropsFaultsThatPlayNoPart(t *testing.T) {
	cfg := configure(search.Config{}, nil, swapVerdict(dataflow.Deadlocked, dataflow.Terminated))
	failed := sweep(t, cfg, 1, 100, func(r search.Result) bool { return len(r.Inflicted) < 3 || r.Violation == nil }).Failures
	full := failed[len(failed)-1]
	only, shrunk := search.Shrink(cfg, full)
	cfg.Only = only
	if replayed := search.Run(cfg, full.Seed); len(only) >= len(full.Inflicted) || shrunk.Violation == nil || replayed.Digest != shrunk.Digest {
		t.Errorf("%d faults shrank to %v, with %v, and replay as %v", len(full.Inflicted), only, shrunk.Violation, replayed.Violation)
	}
}
