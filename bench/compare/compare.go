// Package compare measures the store against etcd, its other engines, its last release
// and a server that does nothing, which shows what gRPC and the client alone allow.
package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/testing/testcluster"
)

// settings are the flags.
type settings struct {
	rig.Options
	systems, workloads     []string
	release, releaseBinary string
	rounds, sideRounds     int
	watchers, listStride   int
	snapshotKeys, listKeys int64
	rest                   time.Duration
}

// A comparison is one run, and what it has found.
type comparison struct {
	settings
	sheet *report.Sheet
}

// Run makes a comparison, and prints its report.
func Run(ctx context.Context, args []string) error {
	c, err := parse(args)
	if err != nil {
		return err
	}
	return c.WithSystems(ctx, c.systems, c.build, func(systems []testcluster.System) error {
		if err := c.measure(ctx, systems); err != nil {
			return errors.Join(err, report.Show("The run failed. These figures are from fewer rounds than they say, and settle nothing.\n\n"+c.report()))
		}
		return errors.Join(report.Show(c.report()), c.draw())
	})
}

func parse(args []string) (*comparison, error) {
	names := lists.Map(steady, func(calls workload.Calls) string { return calls.Name })
	for _, p := range apart {
		names = append(names, p.name)
	}
	c := &comparison{sheet: report.NewSheet()}
	flags := c.Flags("bench (go doc lists its subcommands)")
	flags.Choice(&c.systems, "systems", "the systems to run", rig.Synod, paxos, pbft, single, rig.Release, rig.Etcd, rig.Nothing)
	flags.Choice(&c.workloads, "workloads", "the workloads to run", append(names, listName)...)
	flags.StringVar(&c.release, "release", testcluster.LastRelease, "build the system release from this `commit`")
	flags.StringVar(&c.releaseBinary, "release-binary", "", "run this `program` as the system release, and build none")
	flags.IntVar(&c.rounds, "rounds", 5, "turns that each system takes")
	flags.IntVar(&c.sideRounds, "side-rounds", 2, "the most rounds with paxos, pbft, single and the failures of a leader")
	flags.IntVar(&c.watchers, "watchers", 1000, "open during the workload update")
	flags.Int64Var(&c.snapshotKeys, "snapshot-keys", 188_000, "keys in the workload snapshot; the default brings Synod near its first snapshot")
	flags.Int64Var(&c.listKeys, "list-keys", 500_000, "keys in the workload list")
	flags.IntVar(&c.listStride, "list-stride", 5, "a round reads one page in so many; with 1 it is a whole listing")
	flags.DurationVar(&c.rest, "rest", 15*time.Second, "before memory is read, after the last round's load; 0 leaves that out")
	return c, c.Parse(flags, args, "side-rounds", "rest")
}

// A part of a round gives each system that takes it a new cluster.
type part struct {
	name    string
	takenBy func(system string, sideRound bool) bool
	measure func(turn, context.Context) error
}

// apart are the workloads that need a cluster to themselves.
var apart = []part{
	{"snapshot", rival, turn.measureSnapshot},
	{"compaction", rival, turn.measureCompaction},
	{"update", rival, turn.measureUpdates},
	{"killed", failsOver, turn.measureKilled},
	{"frozen", failsOver, turn.measureFrozen},
}

// A turn is one system's part of a round.
type turn struct {
	rig   rig.Rig
	round int
	settings
}

// measure has all systems take one part of a round before any takes the next,
// so that the two sides of a ratio are close in time.
func (c *comparison) measure(ctx context.Context, systems []testcluster.System) error {
	parts := lists.Filter(apart, func(p part) bool { return slices.Contains(c.workloads, p.name) })
	if len(c.steady()) > 0 {
		parts = slices.Insert(parts, 0, part{takenBy: takesSteady, measure: turn.measureSteady})
	}
	for round := 1; round <= c.rounds; round++ {
		for _, p := range parts {
			err := plan.Turns(round, systems, func(system testcluster.System) error {
				if !p.takenBy(system.Name, round <= c.sideRounds) {
					return nil
				}
				return c.With(ctx, clusterOf(system), c.sheet, fmt.Sprint("round", round), func(r rig.Rig) error {
					return p.measure(turn{r, round, c.settings}, ctx)
				})
			})
			if err != nil {
				return err
			}
		}
	}
	return c.measureListings(ctx, systems)
}

// These systems are Synod's binary, run in other ways.
const (
	paxos  = "paxos"
	pbft   = "pbft"
	single = "single"
)

// clusterOf returns the cluster in which a system is compared.
func clusterOf(system testcluster.System) testcluster.Config {
	cfg := map[string]testcluster.Config{paxos: {Engine: paxos}, pbft: {Size: 4, Engine: pbft}, single: {Size: 1}}[system.Name]
	cfg.System, cfg.Size = system, cmp.Or(cfg.Size, 3)
	return cfg
}

// rival reports whether a system is one of the two that the targets compare.
func rival(system string, _ bool) bool { return system == rig.Synod || system == rig.Etcd }

func takesSteady(system string, sideRound bool) bool {
	return sideRound || !slices.Contains([]string{paxos, pbft, single}, system)
}

func failsOver(system string, sideRound bool) bool {
	return sideRound && !slices.Contains([]string{single, rig.Nothing, rig.Release}, system)
}

func (s settings) build(name, dir string) (testcluster.System, error) {
	switch {
	case name == rig.Nothing:
		self, err := os.Executable()
		return testcluster.System{Name: name, Binary: self, Args: []string{name}}, err
	case name == rig.Release && s.releaseBinary != "":
		return testcluster.System{Name: name, Binary: s.releaseBinary, Args: []string{"serve"}}, nil
	case name == rig.Release:
		source := filepath.Join(dir, name)
		if err := os.Mkdir(source, 0o700); err != nil {
			return testcluster.System{}, err
		}
		return testcluster.Release(s.release, source)
	}
	return rig.Build(name, dir)
}
