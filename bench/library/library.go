// Package library measures package synod against hashicorp/raft, with the nodes and
// their callers in this process.
package library

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
)

const (
	nodeCount   = 3
	commandSize = 128

	boltName = "hashicorp-bolt"
	walName  = "hashicorp-wal"
)

// A node is what a library is told of each.
type node struct {
	name, addr, dir string
	machine         *tally
}

// A cluster is the nodes of one consensus library.
type cluster interface {
	// start bootstraps the nodes. Even if it fails, the cluster has to be closed.
	start(ctx context.Context, nodes []node) error
	leads(node int) bool
	// commit returns once the leader has applied cmd, which it may keep.
	commit(ctx context.Context, leader int, cmd []byte) error
	close() error
}

func newCluster(system string) cluster {
	return map[string]cluster{rig.Synod: &synodCluster{}, boltName: &hashicorpCluster{open: openBolt}, walName: &hashicorpCluster{open: openWAL}}[system]
}

// leads holds the least ratio of Synod's commits to a rival's.
var leads = map[string]report.Targets{
	boltName: {rateOf(256): report.AtLeast(4), rateOf(4096): report.AtLeast(6)},
	walName:  {rateOf(256): report.AtLeast(3), rateOf(4096): report.AtLeast(4)},
}

func rateOf(callers int64) report.Figure {
	return report.Of("callers: "+report.Number(callers), load.Rate)
}

type benchmark struct {
	rig.Site
	systems  []string
	callers  []int64
	rounds   int
	duration time.Duration
	sheet    *report.Sheet
}

// Run measures the libraries, and prints its report.
func Run(ctx context.Context, args []string) error {
	b, err := parse(args)
	if err != nil {
		return err
	}
	if err := errors.Join(b.ShowMachine(ctx), b.run(ctx)); err != nil {
		return err
	}
	return errors.Join(report.Show(b.report()), b.draw())
}

func parse(args []string) (*benchmark, error) {
	b := &benchmark{sheet: report.NewSheet()}
	flags := b.Flags("bench library")
	flags.IntVar(&b.rounds, "rounds", 5, "how often each is measured")
	flags.DurationVar(&b.duration, "duration", 2*time.Second, "of each measurement")
	flags.Choice(&b.systems, "systems", "which to measure", rig.Synod, boltName, walName)
	flags.Numbers(&b.callers, "callers", "1,256,4096", "concurrent callers of each load")
	return b, flags.Parse(args)
}

func (b *benchmark) run(ctx context.Context) error {
	return plan.Rounds(b.rounds, b.systems, func(round int, system string) error {
		log.Printf("library, round %d of %d: %s", round, b.rounds, system)
		if err := b.InScratch(func(dir string) error { return b.turn(ctx, system, dir) }); err != nil {
			return fmt.Errorf("%s: %w", system, err)
		}
		return nil
	})
}

// turn puts each load on a new cluster of one system.
func (b *benchmark) turn(ctx context.Context, system, dir string) (err error) {
	c := &committer{cluster: newCluster(system)}
	defer func() { err = errors.Join(err, c.cluster.close()) }()
	if err := c.start(ctx, dir); err != nil {
		return err
	}
	// A log that has not yet been cut short does not show what a system costs in the long run.
	if _, err := c.load(ctx, slices.Max(b.callers), 2*b.duration); err != nil {
		return err
	}
	for _, callers := range b.callers {
		runtime.GC() // so that none pays for another's garbage
		if _, err := c.load(ctx, callers, b.duration/5); err != nil {
			return err
		}
		if err := b.profiled(system, callers, func() error { return b.measure(ctx, c, b.sheet.Column(system), callers) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchmark) measure(ctx context.Context, c *committer, results report.Column, callers int64) error {
	cpuBefore, allocsBefore := load.Spent()
	s, err := c.load(ctx, callers, b.duration)
	if err != nil {
		return err
	}
	cpu, allocs := load.Spent()
	subject, commits := rateOf(callers).Subject, float64(len(s.Calls))
	s.Record(results, subject, load.Rate, load.P50, load.P99)
	results.Add(subject, "CPU of nodes and callers per commit, µs", (cpu-cpuBefore).Seconds()*1e6/commits)
	results.Add(subject, "allocations per commit", float64(allocs-allocsBefore)/commits)
	return nil
}

func (b *benchmark) profiled(system string, callers int64, f func() error) error {
	if b.ProfileDir == "" {
		return f()
	}
	return b.SaveProfile(fmt.Sprintf("%s-%d.pprof", system, callers), func(w io.Writer) error {
		if err := pprof.StartCPUProfile(w); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
		return f()
	})
}

func (b *benchmark) report() string {
	var ratios []report.Ratio
	for _, system := range b.systems {
		if system != rig.Synod {
			ratios = append(ratios, report.Over(rig.Synod, system, leads[system]))
		}
	}
	return fmt.Sprintf("Commits by %d nodes and their callers in one process, TCP on loopback, fsync on, %d-byte commands to the leader.\n"+
		"Medians of %d rounds of %v, after twice that long of the heaviest load. A ratio is the median of the rounds' ratios, with their range.\n\n",
		nodeCount, commandSize, b.rounds, b.duration) + b.sheet.Table(b.sheet.Figures, b.systems, ratios...)
}

func (b *benchmark) draw() error {
	var bars report.Bars
	for _, rival := range []string{boltName, walName} {
		for _, callers := range b.callers {
			rate := rateOf(callers)
			bars.Add(rival+", "+rate.Subject, b.sheet.Ratios(rig.Synod, rival, rate), leads[rival][rate].Ratio)
		}
	}
	return b.Charts.Bars("library", "Commits per second, as a library", "Synod / the other", bars)
}
