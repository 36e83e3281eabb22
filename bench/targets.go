package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// The names of figures. A workload's are its name and a suffix.
const (
	rateSuffix   = "/rate"
	p50Suffix    = "/p50"
	p99Suffix    = "/p99"
	cpuSuffix    = "/cpu"
	lengthSuffix = "/length"
	freshMemory  = "memory/fresh"
	peakMemory   = "memory/peak"
	restedMemory = "memory/rested"
)

func (r results) addReading(system, name string, m reading) {
	r.add(system, name+rateSuffix, m.rate())
	r.add(system, name+p50Suffix, m.ms(0.5))
	r.add(system, name+p99Suffix, m.ms(0.99))
	r.add(system, name+cpuSuffix, m.cpuMicros())
}

const (
	memoryTargetMB = 50
	// getsShare of the rate of the server that does nothing also meets the target for gets.
	getsShare = 0.85
)

// A goal is a target against etcd.
type goal struct {
	figure, label string
	target        *target
}

var goals = []goal{
	{putLeader.name + rateSuffix, "puts to the leader, rate", atLeast(2.5)},
	{putSpread.name + rateSuffix, "puts spread over all, rate", atLeast(2)},
	{getLeader.name + rateSuffix, "gets to the leader, rate", atLeast(1.3)},
	{updateName + rateSuffix, "compare-and-put under watchers, rate", atLeast(2)},
	{listName + rateSuffix, "listing in pages, rate", atLeast(2)},
	{putLeader.name + p99Suffix, "puts to the leader, p99", atMost(0.5)},
	{putSpread.name + p99Suffix, "puts spread over all, p99", atMost(0.5)},
	{snapshotName + p99Suffix, "puts during a snapshot, p99", atMost(1)},
	{backupName + p99Suffix, "puts during a backup, p99", atMost(1)},
	{compactionName + p99Suffix, "puts during a compaction, p99", atMost(1)},
	{putLeader.name + cpuSuffix, "puts to the leader, CPU", atMost(1.0 / 3)},
	{putOne.name + p50Suffix, "one caller's put, median", atMost(0.75)},
}

// goalRow returns a row with the target that goals has for it, if any.
func goalRow(title, figure string) row {
	if i := slices.IndexFunc(goals, func(g goal) bool { return g.figure == figure }); i >= 0 {
		return row{title, figure, goals[i].target}
	}
	return row{title, figure, nil}
}

func readingRows(title, name string) []row {
	return []row{
		goalRow("**"+title+"**, per second", name+rateSuffix),
		goalRow("p50, ms", name+p50Suffix),
		goalRow("p99, ms", name+p99Suffix),
		goalRow("CPU of all servers per call, µs", name+cpuSuffix),
	}
}

func (c *comparison) rows() (rows []row) {
	for _, w := range workloads {
		group := readingRows(w.title, w.name)
		if w == getLeader {
			group[0] = c.results.orShare(group[0])
		}
		rows = append(rows, group...)
	}
	for _, name := range []string{snapshotName, backupName, compactionName} {
		rows = append(rows, goalRow("**puts during a "+name+"**, p99, ms", name+p99Suffix),
			goalRow("the slowest, ms", name+worstSuffix), goalRow("over a window of, s", name+lengthSuffix))
	}
	rows = append(rows, readingRows(fmt.Sprintf("compare-and-puts of 2 KB under %s watchers", humanize.Comma(int64(c.watchers))), updateName)...)
	rows = append(rows,
		goalRow(fmt.Sprintf("**listing %s keys** in pages of %d, keys per second", humanize.Comma(c.listKeys), pageSize), listName+rateSuffix),
		goalRow(fmt.Sprintf("a page, p50, ms (a round reads one in %d)", c.listStride), listName+p50Suffix))
	for _, f := range failures {
		rows = append(rows, row{"**pause** in writes after " + f.title + ", ms", f.name + pauseSuffix, atMost(f.share)})
	}
	small := under(memoryTargetMB, " MB")
	return append(rows,
		row{"**resident memory** of the largest member, freshly started, MB", freshMemory, small},
		row{"at its peak, MB", peakMemory, nil},
		row{fmt.Sprintf("%v after load and compaction (last round only), MB", c.rest), restedMemory, small})
}

// report has a row for each figure that was measured.
func (c *comparison) report() string {
	out := fmt.Sprintf("Three members unless stated, %d callers over %d clients, %s keys, %d-byte values; gets are linearizable.\n"+
		"Each compare-and-put makes one event, with the previous value, and counts once that has arrived.\n"+
		"Medians of %d rounds of %v; of %d for pauses, paxos, pbft and single. A ratio is the median of the rounds' ratios, with their range.\n\n",
		c.callers, clientCount, humanize.Comma(c.keys), c.valueSize, c.rounds, c.duration, min(c.rounds, c.sideRounds))
	today := slices.DeleteFunc(slices.Clone(c.systems), func(name string) bool { return name == releaseName })
	out += c.results.table(today, synodName, etcdName, c.rows())
	return out + c.sharesReport() + c.enginesReport() + c.releaseReport()
}

// orShare widens the target for gets, if the server that does nothing was run.
func (r results) orShare(gets row) row {
	shares := r.ratiosOf(synodName, nothingName, gets.figure)
	if len(shares) == 0 {
		return gets
	}
	return row{gets.title, gets.figure, &target{
		text: fmt.Sprintf("%s, or %.0f%% of nothing's (it is %.0f%%)", gets.target.text, 100*getsShare, 100*median(shares)),
		met:  func(ratio float64) bool { return gets.target.met(ratio) || median(shares) >= getsShare },
	}}
}

// sharesReport says how near the rivals come to the server that does nothing.
func (c *comparison) sharesReport() string {
	var rows string
	for _, w := range c.workloads {
		if ours := c.results.ratiosOf(synodName, nothingName, w.name+rateSuffix); len(ours) > 0 {
			rows += tableRow(w.title, ratioText(ours), ratioText(c.results.ratiosOf(etcdName, nothingName, w.name+rateSuffix)))
		}
	}
	if rows == "" {
		return ""
	}
	return "\n" + tableHead("calls per second", "synod / nothing", "etcd / nothing") + rows
}

func (c *comparison) sharesChart() error {
	var bars []bar
	for _, w := range c.workloads {
		for _, system := range []string{synodName, etcdName} {
			bars = append(bars, bar{label: w.title + ", " + system, values: c.results.ratiosOf(system, nothingName, w.name+rateSuffix)})
		}
	}
	return c.charts.bars("nothing", "Against a gRPC server that does nothing", "share of its calls per second", bars)
}

// targetsChart draws every ratio so that more is better. The listing's would dwarf the rest.
func (c *comparison) targetsChart() error {
	var bars []bar
	for _, g := range goals {
		if g.figure == listName+rateSuffix {
			continue
		}
		b := bar{g.label, c.results.ratios(g.figure), g.target.ratio}
		if !strings.HasSuffix(g.figure, rateSuffix) {
			b.values, b.target = c.results.ratiosOf(etcdName, synodName, g.figure), 1/b.target
		}
		bars = append(bars, b)
	}
	return c.charts.bars("etcd", "Against etcd", "times better than etcd", bars)
}
