package simcmd

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/synod/synod/internal/cli/command"
)

// A meshSummary describes several runs.
type meshSummary struct {
	meshSetting
	Runs        int                   `json:"runs"`
	Converged   int                   `json:"converged_runs"`
	SettledRuns int                   `json:"settled_runs"`
	Spreads     map[string]meshSpread `json:"summary"`
	Results     []meshRun             `json:"results"`
}

// A meshSpread is of one figure over all runs. Each of its values is that of some
// run, and a run that never converges ranks last, so it cannot flatter the median.
type meshSpread struct {
	Min    figure `json:"min"`
	P5     figure `json:"p5"`
	Median figure `json:"median"`
	P95    figure `json:"p95"`
	Max    figure `json:"max"`
}

type meshColumn struct {
	key, heading string
	lockOnly     bool
	of           func(meshRun) figure
}

var meshColumns = []meshColumn{
	{"seconds", "SECONDS", true, func(r meshRun) figure { return r.Seconds }},
	{"exchanges", "EXCHANGES", true, func(r meshRun) figure { return figure(r.Exchanges) }},
	{"ocu", "OCU", true, func(r meshRun) figure { return figure(r.OCU) }},
	{"timed_out", "TIMED OUT", true, func(r meshRun) figure { return figure(r.TimedOut) }},
	{"rounds", "ROUNDS", false, func(r meshRun) figure { return r.Rounds }},
	{"messages", "MESSAGES", false, func(r meshRun) figure { return figure(r.Messages) }},
	{"error", "FINAL ERROR", false, func(r meshRun) figure { return r.Error }},
}

func (s *meshSim) summarise(runs []meshRun) meshSummary {
	summary := meshSummary{meshSetting: s.setting(), Runs: len(runs), Spreads: map[string]meshSpread{}, Results: runs}
	for _, run := range runs {
		if run.Rounds.isNumber() {
			summary.Converged++
		}
		if run.Settled {
			summary.SettledRuns++
		}
	}
	for _, column := range meshColumns {
		if s.isLock() || !column.lockOnly {
			summary.Spreads[column.key] = column.spread(runs)
		}
	}
	return summary
}

func (c meshColumn) spread(runs []meshRun) meshSpread {
	values := make([]float64, len(runs))
	for i, run := range runs {
		values[i] = float64(c.of(run))
	}
	slices.Sort(values)
	at := func(p float64) figure { return figure(stat.Quantile(p, stat.Empirical, values, nil)) }
	return meshSpread{at(0), at(0.05), at(0.5), at(0.95), at(1)}
}

func (s meshSummary) Text() string {
	m := s.flags.measure()
	head := append(s.rows(s.Runs),
		[]string{"converged", fmt.Sprintf("%d of %d, to within %s", s.Converged, s.Runs, m.target())},
		[]string{"settled", fmt.Sprintf("%d of %d", s.SettledRuns, s.Runs)})
	rows := [][]string{{""}, {"least"}, {"5%"}, {"median"}, {"95%"}, {"most"}}
	for _, column := range meshColumns {
		spread, measured := s.Spreads[column.key]
		if !measured {
			continue
		}
		format := figure.String
		if column.key == "error" {
			format = m.format
		}
		rows[0] = append(rows[0], column.heading)
		for i, value := range []figure{spread.Min, spread.P5, spread.Median, spread.P95, spread.Max} {
			rows[1+i] = append(rows[1+i], format(value))
		}
	}
	return command.Aligned(head) + "\n" + command.Aligned(rows)
}
