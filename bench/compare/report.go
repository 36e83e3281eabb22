package compare

import (
	"errors"
	"fmt"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/base/lists"
)

const (
	// getsShare of the rate of the server that does nothing also meets the target for gets.
	getsShare = 0.85
	// releaseShare of the last release's rate of puts has to be kept.
	releaseShare = 0.95
)

func rateOf(calls workload.Calls) report.Figure { return report.Of(calls.Title, load.Rate) }

// goals are the targets against etcd. Those with a label are charted; the listing's ratio would dwarf the rest.
var goals = []struct {
	figure report.Figure
	target report.Target
	label  string
}{
	{rateOf(workload.PutLeader), report.AtLeast(2.5), "puts to the leader, rate"},
	{rateOf(workload.PutSpread), report.AtLeast(2), "puts spread over all, rate"},
	{rateOf(workload.GetLeader), report.AtLeast(1.3), "gets to the leader, rate"},
	{report.Of(updates, load.Rate), report.AtLeast(2), "compare-and-put under watchers, rate"},
	{report.Of(workload.PutLeader.Title, load.P99), report.AtMost(0.5), "puts to the leader, p99"},
	{report.Of(workload.PutSpread.Title, load.P99), report.AtMost(0.5), "puts spread over all, p99"},
	{report.Of(during+"snapshot", load.P99), report.AtMost(1), "puts during a snapshot, p99"},
	{report.Of(during+"backup", load.P99), report.AtMost(1), "puts during a backup, p99"},
	{report.Of(during+"compaction", load.P99), report.AtMost(1), "puts during a compaction, p99"},
	{report.Of(workload.PutLeader.Title, load.CPU), report.AtMost(1.0 / 3), "puts to the leader, CPU"},
	{report.Of(workload.PutOne.Title, load.P50), report.AtMost(0.75), "one caller's put, median"},
	{report.Of(listing, keyRate), report.AtLeast(2), ""},
	{report.Of(pause, killed), report.AtMost(0.2), ""},
	{report.Of(pause, frozen), report.AtMost(0.5), ""},
	{report.Of(memory, freshMemory), report.Under(50, " MB"), ""},
	{report.Of(memory, restedMemory), report.Under(50, " MB"), ""},
}

// targets widens that for gets, if the server that does nothing was run.
func (c *comparison) targets() report.Targets {
	targets, gets := report.Targets{}, rateOf(workload.GetLeader)
	for _, g := range goals {
		targets[g.figure] = g.target
	}
	if shares := c.sheet.Ratios(rig.Synod, rig.Nothing, gets); len(shares) > 0 {
		narrow, share := targets[gets], report.Median(shares)
		targets[gets] = report.Target{
			Text: fmt.Sprintf("%s, or %.0f%% of nothing's (it is %.0f%%)", narrow.Text, 100*getsShare, 100*share),
			Met:  func(ratio float64) bool { return narrow.Met(ratio) || share >= getsShare },
		}
	}
	return targets
}

// report has a row for each figure that was measured.
func (c *comparison) report() string {
	today := lists.Filter(c.systems, func(name string) bool { return name != rig.Release })
	return fmt.Sprintf("Three members unless stated, %d callers over %d clients, %s keys, %d-byte values; gets are linearizable.\n"+
		"Each compare-and-put makes one event for one of %s watchers, with the previous value, and counts once that has arrived.\n"+
		"A listing has %s keys, and a round reads one page in %d. A rest lasts %v.\n"+
		"Medians of %d rounds of %v; of %d for pauses, paxos, pbft and single. A ratio is the median of the rounds' ratios, with their range.\n\n",
		c.Callers, load.Clients, report.Number(c.Keys), c.ValueSize, report.Number(c.watchers), report.Number(c.listKeys), c.listStride, c.rest,
		c.rounds, c.Duration, min(c.rounds, c.sideRounds)) +
		c.sheet.Table(c.sheet.Figures, today, report.Over(rig.Synod, rig.Etcd, c.targets())) +
		c.sharesReport() + c.enginesReport() + c.releaseReport()
}

// section is empty if it has no rows.
func section(head, rows string) string {
	if rows == "" {
		return ""
	}
	return "\n" + head + rows
}

// sharesReport says how near the rivals come to the server that does nothing.
func (c *comparison) sharesReport() (rows string) {
	for _, calls := range steady {
		if ours := c.sheet.Ratios(rig.Synod, rig.Nothing, rateOf(calls)); len(ours) > 0 {
			rows += report.Row(calls.Title, report.RatioText(ours), report.RatioText(c.sheet.Ratios(rig.Etcd, rig.Nothing, rateOf(calls))))
		}
	}
	return section(report.Head("calls per second", "synod / nothing", "etcd / nothing"), rows)
}

// enginesReport sets Synod's other engines against other systems.
func (c *comparison) enginesReport() (rows string) {
	for _, pair := range []struct {
		ours, theirs string
		least        float64 // the target for the rate of many callers' puts, if there is one
	}{{paxos, rig.Synod, 0.9}, {pbft, rig.Etcd, 1}, {pbft, single, 0}} {
		for _, calls := range steady {
			ratios, verdict := c.sheet.Ratios(pair.ours, pair.theirs, rateOf(calls)), ""
			switch {
			case len(ratios) == 0:
				continue
			case pair.least == 0:
				verdict = fmt.Sprintf("overhead %.0f%%", 100*(1/report.Median(ratios)-1))
			case !calls.Gets && !calls.Alone:
				verdict = report.AtLeast(pair.least).Judge(ratios...)
			}
			rows += report.Row(pair.ours+" / "+pair.theirs, calls.Title, report.RatioText(ratios), verdict)
		}
	}
	return section("synod is Raft. pbft has four members, with TLS between them. single is one Raft member alone,\n"+
		"and an overhead is the extra time that the same calls take.\n\n"+report.Head("calls per second", "workload", "ratio", "target"), rows)
}

func (c *comparison) releaseReport() string {
	var figures []report.Figure
	targets := report.Targets{}
	for _, calls := range steady {
		if len(c.sheet.Ratios(rig.Synod, rig.Release, rateOf(calls))) > 0 {
			figures = append(figures, rateOf(calls), report.Of(calls.Title, load.CPU))
		}
		if !calls.Gets {
			targets[rateOf(calls)] = report.AtLeast(releaseShare)
		}
	}
	if len(figures) == 0 {
		return ""
	}
	return "\n" + c.sheet.Table(figures, []string{rig.Synod, rig.Release}, report.Over(rig.Synod, rig.Release, targets))
}

func (c *comparison) draw() error {
	var better, shares, puts report.Bars
	for _, g := range goals {
		if g.figure.Measure == load.Rate {
			better.Add(g.label, c.sheet.Ratios(rig.Synod, rig.Etcd, g.figure), g.target.Ratio)
		} else if g.label != "" { // turned over, so that more is better
			better.Add(g.label, c.sheet.Ratios(rig.Etcd, rig.Synod, g.figure), 1/g.target.Ratio)
		}
	}
	for _, calls := range steady {
		for _, system := range []string{rig.Synod, rig.Etcd} {
			shares.Add(calls.Title+", "+system, c.sheet.Ratios(system, rig.Nothing, rateOf(calls)), 0)
		}
	}
	for _, system := range c.systems {
		puts.Add(system, c.sheet.Values(system, rateOf(workload.PutLeader)), 0)
	}
	return errors.Join(
		c.Charts.Bars("etcd", "Against etcd", "times better than etcd", better),
		c.Charts.Bars("nothing", "Against a gRPC server that does nothing", "share of its calls per second", shares),
		c.Charts.Bars("engines", "Puts to the leader", "per second", puts))
}
