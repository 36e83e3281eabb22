package simcmd

import (
	"fmt"
	"math"
	"slices"

	"github.com/synod/synod/internal/sim/meshsim"
	"github.com/synod/synod/internal/sim/meshsim/study"

	"github.com/dustin/go-humanize"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/topologycmd"
)

// meshSetting is what all runs of a simulation have in common.
type meshSetting struct {
	Method     string       `json:"method"`
	Original   bool         `json:"original,omitempty"`
	Loss       float64      `json:"loss"`
	Nodes      int          `json:"nodes"`
	Links      int          `json:"links"`
	Connected  bool         `json:"connected"`
	Diameter   study.Figure `json:"diameter"` // none if it takes too long to find
	Quantities []string     `json:"quantities"`

	flags *meshSimFlags
	scale study.Scale
}

func (s *meshSim) setting() meshSetting {
	setting := meshSetting{
		Method: s.method.Value, Original: s.original, Loss: s.loss, Nodes: s.graph.Len(), Links: len(s.graph.Links()),
		Connected: len(s.graph.Parts()) == 1, Diameter: study.Figure(math.NaN()), Quantities: s.study.Quantities, flags: s.meshSimFlags, scale: s.study.Scale(),
	}
	if hops, exact := s.graph.Diameter(); exact {
		setting.Diameter = study.Figure(hops)
	}
	return setting
}

func (s meshSetting) rows(runs int) [][]string {
	network := fmt.Sprintf("%s: %s, %s", command.Printable(s.flags.topology), command.CountOf(s.Nodes, "node"), command.CountOf(s.Links, "link"))
	if !s.Connected {
		network += ", disconnected"
	} else if s.Diameter.IsNumber() {
		network += fmt.Sprint(", diameter ", s.Diameter)
	}
	method := fmt.Sprintf("%s, %s loss, %s", s.flags.methodName(), lossPercent(s.Loss), seedRange(s.flags.seed, runs))
	return [][]string{{"network", network}, {"method", method}}
}

func (f *meshSimFlags) methodName() string {
	if f.original {
		return "original lock"
	}
	return f.method.Value
}

func lossPercent(loss float64) string { return fmt.Sprintf("%.6g%%", 100*loss) }

func seedRange(first uint64, runs int) string {
	if runs == 1 {
		return fmt.Sprint("seed ", first)
	}
	return fmt.Sprintf("seeds %d to %d", first, first+uint64(runs-1))
}

// A meshReport describes a single run.
type meshReport struct {
	meshSetting
	study.Run
	TrueMean  []study.Figure            `json:"true_mean"`
	Parts     []meshPart                `json:"parts"`
	Estimates map[string][]study.Figure `json:"estimates"`
}

type meshPart struct {
	Nodes    []string       `json:"nodes"`
	TrueMean []study.Figure `json:"true_mean"`
}

func (s *meshSim) report(run study.Run, r meshsim.Result) meshReport {
	report := meshReport{meshSetting: s.setting(), Run: run, TrueMean: study.Figures(r.TrueMean), Estimates: map[string][]study.Figure{}}
	for _, part := range r.Parts {
		report.Parts = append(report.Parts, meshPart{topologycmd.NodeNames(s.graph, part.Nodes), study.Figures(part.TrueMean)})
	}
	for node, means := range r.Estimates {
		report.Estimates[s.graph.Name(node)] = study.Figures(means)
	}
	return report
}

func (r meshReport) Text() string {
	m := r.scale
	rounds := fmt.Sprintf("%v, to within %s", r.Rounds, m.Target())
	if !r.Rounds.IsNumber() {
		rounds = fmt.Sprintf("never within %s; the worst node ends %s off", m.Target(), m.Format(r.Error))
	}
	settled := "yes, after " + command.CountOf(r.SimulatedRounds, "round")
	if !r.Settled {
		settled = fmt.Sprintf("not in %s; --max-rounds allows more", command.CountOf(r.SimulatedRounds, "round"))
	} else if !r.Rounds.IsNumber() {
		settled = "on wrong values; the run ended after " + command.CountOf(r.SimulatedRounds, "round")
	}
	rows := append(r.rows(1), []string{"rounds", rounds}, []string{"settled", settled},
		[]string{"messages", fmt.Sprintf("%s, %s in all", humanize.Comma(int64(r.Messages)), humanize.IBytes(uint64(r.Bytes)))})
	if c := r.LockCounts; c != nil {
		rows = append(rows, []string{"seconds", c.Seconds.String()}, []string{"exchanges", fmt.Sprint(c.Exchanges)},
			[]string{"OCU", fmt.Sprint(c.OCU)}, []string{"timed out", fmt.Sprint(c.TimedOut)})
	}
	return command.Aligned(rows) + "\n" + r.meansTable()
}

func (r meshReport) meansTable() string {
	rows := [][]string{{"PART", "QUANTITY", "TRUE MEAN", "LOWEST ESTIMATE", "HIGHEST ESTIMATE", "NODES"}}
	for p, part := range r.Parts {
		for q, name := range r.Quantities {
			lowest, highest := r.estimateRange(part, q)
			rows = append(rows, []string{
				fmt.Sprint(p + 1), command.Printable(name), part.TrueMean[q].String(), lowest.String(), highest.String(), command.Counted(part.Nodes),
			})
		}
	}
	if r.Connected {
		for i, row := range rows {
			rows[i] = row[1 : len(row)-1]
		}
	}
	return command.ShortTable(rows, max(command.MostListed, len(r.Quantities)))
}

func (r meshReport) estimateRange(part meshPart, quantity int) (lowest, highest study.Figure) {
	var known []study.Figure
	for _, name := range part.Nodes {
		if estimate := r.Estimates[name][quantity]; estimate.IsNumber() {
			known = append(known, estimate)
		}
	}
	if len(known) == 0 {
		return study.Figure(math.NaN()), study.Figure(math.NaN())
	}
	return slices.Min(known), slices.Max(known)
}

// A meshSummary describes several runs.
type meshSummary struct {
	meshSetting
	Runs        int                     `json:"runs"`
	Converged   int                     `json:"converged_runs"`
	SettledRuns int                     `json:"settled_runs"`
	Spreads     map[string]study.Spread `json:"summary"`
	Results     []study.Run             `json:"results"`
}

type meshColumn struct {
	key, heading string
	lockOnly     bool
	of           func(study.Run) study.Figure
}

var meshColumns = []meshColumn{
	{"seconds", "SECONDS", true, func(r study.Run) study.Figure { return r.Seconds }},
	{"exchanges", "EXCHANGES", true, func(r study.Run) study.Figure { return study.Figure(r.Exchanges) }},
	{"ocu", "OCU", true, func(r study.Run) study.Figure { return study.Figure(r.OCU) }},
	{"timed_out", "TIMED OUT", true, func(r study.Run) study.Figure { return study.Figure(r.TimedOut) }},
	{"rounds", "ROUNDS", false, func(r study.Run) study.Figure { return r.Rounds }},
	{"messages", "MESSAGES", false, func(r study.Run) study.Figure { return study.Figure(r.Messages) }},
	{"error", "FINAL ERROR", false, func(r study.Run) study.Figure { return r.Error }},
}

func (s *meshSim) summarise(runs []study.Run) meshSummary {
	summary := meshSummary{meshSetting: s.setting(), Runs: len(runs), Spreads: map[string]study.Spread{}, Results: runs}
	for _, run := range runs {
		if run.Rounds.IsNumber() {
			summary.Converged++
		}
		if run.Settled {
			summary.SettledRuns++
		}
	}
	for _, column := range meshColumns {
		if s.isLock() || !column.lockOnly {
			summary.Spreads[column.key] = study.SpreadOf(runs, column.of)
		}
	}
	return summary
}

func (s meshSummary) Text() string {
	m := s.scale
	head := append(s.rows(s.Runs),
		[]string{"converged", fmt.Sprintf("%d of %d, to within %s", s.Converged, s.Runs, m.Target())},
		[]string{"settled", fmt.Sprintf("%d of %d", s.SettledRuns, s.Runs)})
	rows := [][]string{{""}, {"least"}, {"5%"}, {"median"}, {"95%"}, {"most"}}
	for _, column := range meshColumns {
		spread, measured := s.Spreads[column.key]
		if !measured {
			continue
		}
		format := study.Figure.String
		if column.key == "error" {
			format = m.Format
		}
		rows[0] = append(rows[0], column.heading)
		for i, value := range []study.Figure{spread.Min, spread.P5, spread.Median, spread.P95, spread.Max} {
			rows[1+i] = append(rows[1+i], format(value))
		}
	}
	return command.Aligned(head) + "\n" + command.Aligned(rows)
}
