// Package compare measures the store against etcd, its other engines, its last release
// and a server that does nothing, which shows what gRPC and the client alone allow.
package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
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
	var names []string
	for _, calls := range steady {
		names = append(names, calls.Name)
	}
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
	parts := slices.DeleteFunc(slices.Clone(apart), func(p part) bool { return !slices.Contains(c.workloads, p.name) })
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
