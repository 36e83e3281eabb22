// Package scale measures the store with much data, over a long time, under crowds, and in
// large and distant clusters. Each part can be run by itself:
//
//	growth     three members at each size: memory, restart, catch-up, snapshot, backup and calls
//	single     the same for one member, with 4 KiB values, up to 8 GB
//	gc         puts across a whole garbage collection at the last size, beside etcd
//	churn      memory and disk under ten minutes of overwrites and compaction
//	crowds     10,000 watchers, 10,000 leases and 2,000 connections, beside etcd
//	members    three, five and seven members, beside etcd
//	distance   a round trip of 20 ms between members, beside etcd
package scale

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/testing/testcluster"
)

// A part shows each table as soon as it has it.
type part struct {
	name    string
	measure func(*scaling, context.Context) error
}

var parts = []part{
	{"growth", (*scaling).growth},
	{"single", (*scaling).single},
	{"gc", (*scaling).collections},
	{"churn", (*scaling).churn},
	{"crowds", (*scaling).crowds},
	{"storms", (*scaling).storms},
	{"members", (*scaling).members},
	{"distance", (*scaling).distance},
}

const (
	elections = "elections"
	// largeValue is the size of value from which memory has a target.
	largeValue = 4096
	// noQuota is more than any run stores. Only Synod takes -1 for that.
	noQuota = "--quota-backend-bytes=1099511627776"
)

// scaling is the settings of one run.
type scaling struct {
	rig.Options
	parts, names []string // as they were chosen
	systems      []testcluster.System
	show         func(table string) error

	rounds, gcRounds              int
	values, memberCounts          []int64
	sizes, singleSizes            []int64
	rest, churnTime               time.Duration
	churnKeys                     int64
	watchers, leases, connections int
	lists, unread                 int
	listBytes                     int64
}

// Run measures the parts that the flags choose.
func Run(ctx context.Context, args []string) error {
	s, err := parse(args)
	if err != nil {
		return err
	}
	return s.WithSystems(ctx, s.names, rig.Build, func(systems []testcluster.System) error {
		s.systems = systems
		return s.measure(ctx, lists.Filter(parts, func(p part) bool { return slices.Contains(s.parts, p.name) }))
	})
}

// measure goes on after a part has failed: the others may have taken long to get to.
func (s *scaling) measure(ctx context.Context, parts []part) (failed error) {
	for _, p := range parts {
		began := time.Now()
		if err := p.measure(s, ctx); err != nil {
			log.Printf("%s failed: %v", p.name, err)
			failed = errors.Join(failed, fmt.Errorf("the part %s failed", p.name))
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		log.Printf("%s took %v", p.name, time.Since(began).Round(time.Second))
	}
	return failed
}

func parse(args []string) (*scaling, error) {
	names := lists.Map(parts, func(p part) string { return p.name })
	s := &scaling{show: report.Show}
	flags := s.Flags("bench scale")
	flags.Choice(&s.parts, "parts", "the parts to run", names...)
	flags.Choice(&s.names, "systems", "for gc, crowds, storms, members and distance; the other parts need synod", rig.Synod, rig.Etcd)
	flags.Numbers(&s.values, "values", "256,4096", "sizes of a value, for growth, gc and storms")
	flags.Numbers(&s.sizes, "sizes", "200MB,2GB", "of all values together, for growth; gc takes the last")
	flags.Numbers(&s.singleSizes, "single-sizes", "200MB,8GB", "of all values together, for single")
	flags.Numbers(&s.memberCounts, "members", "3,5,7", "sizes of a cluster, for the part members")
	flags.IntVar(&s.rounds, "rounds", 3, "of the measurements in growth, single, members and distance")
	flags.IntVar(&s.gcRounds, "gc-rounds", 5, "collections that the part gc measures")
	flags.DurationVar(&s.rest, "rest", 5*time.Second, "for which members must be idle before growth and single measure them")
	flags.DurationVar(&s.churnTime, "churn", 10*time.Minute, "of overwrites")
	flags.Int64Var(&s.churnKeys, "churn-keys", 100_000, "keys that are overwritten")
	flags.IntVar(&s.watchers, "watchers", 10_000, "in the part crowds")
	flags.IntVar(&s.leases, "leases", 10_000, "in the part crowds")
	flags.IntVar(&s.connections, "connections", 2000, "in the part crowds")
	flags.IntVar(&s.lists, "lists", 200, "at once, in the part storms")
	flags.Int64Var(&s.listBytes, "list-bytes", 20e6, "of the values in each of those")
	flags.IntVar(&s.unread, "unread", 2000, "watch streams that are not read, in the part storms")
	s.Duration, s.AllowElections = time.Second, true // elections are counted
	if err := s.Parse(flags, args, "rest"); err != nil {
		return nil, err
	}
	if !slices.IsSorted(s.sizes) || !slices.IsSorted(s.singleSizes) || s.sizes[0] < slices.Max(s.values) || s.singleSizes[0] < largeValue {
		return nil, errors.New("-sizes and -single-sizes must ascend, and each hold a value at least")
	}
	return s, nil
}

// withSynod calls f with so many new clusters of Synod that have no quota.
func (s *scaling) withSynod(ctx context.Context, clusters, members int, sheet *report.Sheet, f func([]rig.Rig) error, flags ...string) error {
	i := slices.Index(s.names, rig.Synod)
	if i < 0 {
		return errors.New("this part needs synod among -systems")
	}
	cfg := testcluster.Config{System: s.systems[i], Size: members, Flags: append([]string{noQuota}, flags...)}
	return s.WithAll(ctx, slices.Repeat([]testcluster.Config{cfg}, clusters), sheet, "", f)
}

// showAgainstEtcd shows a table with a column for each system.
func (s *scaling) showAgainstEtcd(introduction string, sheet *report.Sheet, targets report.Targets) error {
	return s.show(introduction + "\n\n" + sheet.Table(sheet.Figures, s.names, report.Over(rig.Synod, rig.Etcd, targets)))
}

// sideBySide adds a bar for each system, of a figure.
func (s *scaling) sideBySide(bars *report.Bars, label string, sheet *report.Sheet, f report.Figure) {
	for _, system := range s.names {
		bars.Add(label+", "+system, sheet.Values(system, f), 0)
	}
}

func sizeText(bytes int64) string { return humanize.SIWithDigits(float64(bytes), 2, "B") }
