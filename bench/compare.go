package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
)

// workloads share one cluster in a system's turn.
var workloads = []workload{putLeader, putSpread, putOne, getSpread, getLeader}

// A duel is a measurement that needs a cluster to itself, and that only the rivals take.
type duel struct {
	name    string
	measure func(turn, context.Context) error
}

var duels = []duel{
	{snapshotName, turn.measureSnapshot},
	{compactionName, turn.measureCompaction},
	{updateName, turn.measureUpdates},
}

// rival reports whether a system is one of the two that the targets compare.
func rival(system string) bool { return system == synodName || system == etcdName }

// settling is the rest before the memory of a fresh member is read.
const settling = time.Second

// A comparison is the default mode.
type comparison struct {
	loadOptions
	systems            []string
	workloads          []workload
	duels              []duel
	failures           []failure
	rounds, sideRounds int
	watchers           int
	listStride         int
	snapshotKeys       int64
	listKeys           int64 // 0 leaves the listing out
	rest               time.Duration
	results            results
}

func compare(ctx context.Context, args []string) error {
	c := comparison{results: results{}}
	if err := c.parse(args); err != nil {
		return err
	}
	return inScratch(c.dir, func(dir string) error {
		systems, err := buildSystems(c.systems, dir)
		if err != nil {
			return err
		}
		if err := c.measure(ctx, systems); err != nil {
			return errors.Join(err, show("The run failed. These figures are from fewer rounds than they say, and settle nothing.\n\n"+c.report()))
		}
		return errors.Join(show(c.report()), c.draw())
	})
}

func (c *comparison) measure(ctx context.Context, systems []testcluster.System) error {
	if err := c.takeTurns(ctx, systems); err != nil {
		return err
	}
	return c.takeListings(ctx, systems)
}

func (c *comparison) draw() error {
	return errors.Join(c.targetsChart(), c.sharesChart(), c.enginesChart())
}

func (c *comparison) parse(args []string) error {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	for _, d := range duels {
		names = append(names, d.name)
	}
	names = append(names, listName)
	for _, f := range failures {
		names = append(names, f.name)
	}
	flags := flag.NewFlagSet("bench (go doc lists its subcommands)", flag.ExitOnError)
	systems := flags.String("systems", strings.Join(systemNames(), ","), "the systems to run")
	list := flags.String("workloads", strings.Join(names, ","), "the workloads to run")
	flags.IntVar(&c.rounds, "rounds", 5, "turns that each system takes")
	flags.IntVar(&c.sideRounds, "side-rounds", 2, "the most rounds with paxos, pbft, single and the failures of a leader")
	flags.IntVar(&c.watchers, "watchers", 1000, "open during the workload "+updateName)
	flags.Int64Var(&c.snapshotKeys, "snapshot-keys", 188_000, "keys in the workload "+snapshotName+"; the default brings Synod near its first snapshot")
	flags.Int64Var(&c.listKeys, "list-keys", 500_000, "keys in the workload "+listName)
	flags.IntVar(&c.listStride, "list-stride", 5, "a round reads one page in so many; with 1 it is a whole listing")
	flags.DurationVar(&c.rest, "rest", 15*time.Second, "before memory is read, after the last round's load; 0 leaves that out")
	if err := c.loadOptions.parse(flags, args); err != nil {
		return err
	}
	if min(c.rounds, c.watchers, c.listStride) < 1 || min(c.snapshotKeys, c.listKeys) < 1 {
		return errors.New("-rounds, -watchers, -snapshot-keys, -list-keys and -list-stride must be positive")
	}
	c.systems = strings.Split(*systems, ",")
	if known, err := choose("system", *systems, systemNames()); err != nil {
		return err
	} else if len(known) < len(c.systems) {
		return fmt.Errorf("-systems %s names one twice", *systems)
	}
	chosen, err := choose("workload", *list, names)
	c.workloads = slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !chosen[w.name] })
	c.duels = slices.DeleteFunc(slices.Clone(duels), func(d duel) bool { return !chosen[d.name] })
	c.failures = slices.DeleteFunc(slices.Clone(failures), func(f failure) bool { return !chosen[f.name] })
	if !chosen[listName] {
		c.listKeys = 0
	}
	return err
}

// choose returns the set of the names in a list, which must all be known.
func choose(kind, list string, known []string) (map[string]bool, error) {
	chosen := map[string]bool{}
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no %s is called %q; there are %s", kind, name, strings.Join(known, ", "))
		}
		chosen[name] = true
	}
	return chosen, nil
}

// takeTurns has all systems take one part of a round before any takes the next,
// so that the two sides of a ratio are close in time.
func (c *comparison) takeTurns(ctx context.Context, systems []testcluster.System) error {
	for round := 1; round <= c.rounds; round++ {
		for _, p := range c.parts(round) {
			for _, system := range inTurn(systems, round) {
				if !p.takenBy(system.Name) {
					continue
				}
				err := c.withRig(ctx, clusterOf(system), roundLabel(round), func(r rig) error { return p.measure(turn{r, c, round}, ctx) })
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func roundLabel(round int) string { return fmt.Sprint("round", round) }

// A part of a round gives each system that takes it a new cluster.
type part struct {
	takenBy func(system string) bool
	measure func(turn, context.Context) error
}

func (c *comparison) parts(round int) (parts []part) {
	side := round <= c.sideRounds
	if len(c.workloads) > 0 {
		parts = append(parts, part{func(s string) bool { return side || rival(s) || s == nothingName || s == releaseName }, turn.measureWorkloads})
	}
	for _, d := range c.duels {
		parts = append(parts, part{rival, d.measure})
	}
	for _, f := range c.failures {
		parts = append(parts, part{
			func(s string) bool { return side && s != singleName && s != nothingName && s != releaseName },
			func(t turn, ctx context.Context) error { return t.measurePause(ctx, f) },
		})
	}
	return parts
}

// A turn is one system's part of a round.
type turn struct {
	rig
	of    *comparison
	round int
}

func (t turn) record(figure string, value float64) { t.of.results.add(t.system, figure, value) }

func (t turn) measureWorkloads(ctx context.Context) error {
	fresh, err := usageAtRest(ctx, t.cluster, settling)
	if err != nil {
		return err
	}
	t.record(freshMemory, megabytes(fresh.Resident))
	if err := t.createKeys(ctx); err != nil {
		return err
	}
	if err := t.runIn(ctx); err != nil {
		return err
	}
	for _, w := range t.of.workloads {
		m, err := t.run(ctx, w)
		if err != nil {
			return err
		}
		t.of.results.addReading(t.system, w.name, m)
	}
	loaded, err := usage(t.cluster)
	if err != nil {
		return err
	}
	t.record(peakMemory, megabytes(loaded.PeakResident))
	if t.round == t.of.rounds && t.of.rest > 0 && rival(t.system) {
		return t.measureRest(ctx)
	}
	return nil
}

// runIn has a new cluster take puts until its heaps have grown. In a virtual machine
// the first touch of that memory would otherwise be much of the first measurement.
func (t turn) runIn(ctx context.Context) error {
	return t.atLeader(ctx, func(clients pool) error {
		_, err := clients.drive(ctx, t.callers, lasting(t.duration), t.put())
		return err
	})
}

// measureRest reads memory some time after the load. It compacts first: a store
// keeps every put until then, so the faster one would hold more.
func (t turn) measureRest(ctx context.Context) error {
	return t.atLeader(ctx, func(clients pool) error {
		if _, err := compactAll(ctx, clients[0]); err != nil {
			return err
		}
		t.logf("rest", "for %v", t.of.rest)
		rested, err := usageAtRest(ctx, t.cluster, t.of.rest)
		if err == nil {
			t.record(restedMemory, megabytes(rested.Resident))
		}
		return err
	})
}
