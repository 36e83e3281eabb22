package simcmd

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/topologycmd"
	"github.com/synod/synod/internal/sim/locksim"
)

// A figure is a number, or NaN for none, or infinity for never. JSON has null for both.
type figure float64

func (f figure) isNumber() bool { return !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) }

func (f figure) MarshalJSON() ([]byte, error) {
	if !f.isNumber() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(f))
}

// String rounds to the millionths in which readings are kept.
func (f figure) String() string {
	switch {
	case math.Abs(float64(f)) <= 0.5e-6:
		return "0" // never "-0"
	case f.isNumber():
		return humanize.Ftoa(float64(f))
	case f > 0:
		return "never"
	}
	return "-"
}

func figuresOf(numbers []float64) []figure {
	figures := make([]figure, len(numbers))
	for i, n := range numbers {
		figures[i] = figure(n)
	}
	return figures
}

// meshSetting is what all runs of a simulation have in common.
type meshSetting struct {
	Method     string   `json:"method"`
	Original   bool     `json:"original,omitempty"`
	Loss       float64  `json:"loss"`
	Nodes      int      `json:"nodes"`
	Links      int      `json:"links"`
	Connected  bool     `json:"connected"`
	Diameter   figure   `json:"diameter"` // none if it takes too long to find
	Quantities []string `json:"quantities"`

	flags *meshSimFlags
}

func (s *meshSim) setting() meshSetting {
	setting := meshSetting{
		Method: s.method.Value, Original: s.original, Loss: s.loss, Nodes: s.graph.Len(), Links: len(s.graph.Links()),
		Connected: len(s.graph.Parts()) == 1, Diameter: figure(math.NaN()), Quantities: s.config.Quantities, flags: s.meshSimFlags,
	}
	if hops, exact := s.graph.Diameter(); exact {
		setting.Diameter = figure(hops)
	}
	return setting
}

func (s meshSetting) rows(runs int) [][]string {
	network := fmt.Sprintf("%s: %s, %s", command.Printable(s.flags.topology), command.CountOf(s.Nodes, "node"), command.CountOf(s.Links, "link"))
	if !s.Connected {
		network += ", disconnected"
	} else if s.Diameter.isNumber() {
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
	meshRun
	TrueMean  []figure            `json:"true_mean"`
	Parts     []meshPart          `json:"parts"`
	Estimates map[string][]figure `json:"estimates"`
}

type meshPart struct {
	Nodes    []string `json:"nodes"`
	TrueMean []figure `json:"true_mean"`
}

func (s *meshSim) report(run meshRun, r locksim.Result) meshReport {
	report := meshReport{meshSetting: s.setting(), meshRun: run, TrueMean: figuresOf(r.TrueMean), Estimates: map[string][]figure{}}
	for _, part := range r.Parts {
		report.Parts = append(report.Parts, meshPart{topologycmd.NodeNames(s.graph, part.Nodes), figuresOf(part.TrueMean)})
	}
	for node, means := range r.Estimates {
		report.Estimates[s.graph.Name(node)] = figuresOf(means)
	}
	return report
}

func (r meshReport) Text() string {
	m := r.flags.measure()
	rounds := fmt.Sprintf("%v, to within %s", r.Rounds, m.target())
	if !r.Rounds.isNumber() {
		rounds = fmt.Sprintf("never within %s; the worst node ends %s off", m.target(), m.format(r.Error))
	}
	settled := "yes, after " + command.CountOf(r.SimulatedRounds, "round")
	if !r.Settled {
		settled = fmt.Sprintf("not in %s; --max-rounds allows more", command.CountOf(r.SimulatedRounds, "round"))
	} else if !r.Rounds.isNumber() {
		settled = "on wrong values; the run ended after " + command.CountOf(r.SimulatedRounds, "round")
	}
	rows := append(r.rows(1), []string{"rounds", rounds}, []string{"settled", settled},
		[]string{"messages", fmt.Sprintf("%s, %s in all", humanize.Comma(int64(r.Messages)), humanize.IBytes(uint64(r.Bytes)))})
	if c := r.lockCounts; c != nil {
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

func (r meshReport) estimateRange(part meshPart, quantity int) (lowest, highest figure) {
	var known []figure
	for _, name := range part.Nodes {
		if estimate := r.Estimates[name][quantity]; estimate.isNumber() {
			known = append(known, estimate)
		}
	}
	if len(known) == 0 {
		return figure(math.NaN()), figure(math.NaN())
	}
	return slices.Min(known), slices.Max(known)
}
