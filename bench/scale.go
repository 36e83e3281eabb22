package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/synod/synod/internal/testing/testcluster"
)

// A scalePart is a measurement that can be run by itself. It shows each table as soon as it has it.
type scalePart struct {
	name    string
	measure func(*scaling, context.Context) error
}

var scaleParts = []scalePart{
	{"growth", (*scaling).growth},
	{"single", (*scaling).single},
	{"gc", (*scaling).collections},
	{"churn", (*scaling).churn},
	{"crowds", (*scaling).crowds},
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

var none = &target{text: "none", absolute: true, met: func(x float64) bool { return x == 0 }}

// scaling is the subcommand scale.
type scaling struct {
	loadOptions
	parts   []scalePart
	names   []string
	systems []testcluster.System
	show    func(table string) error

	rounds                        int
	values, memberCounts          []int64
	sizes, singleSizes            []int64
	gcMembers, gcRounds           int
	rest                          time.Duration
	churnTime                     time.Duration
	churnKeys                     int64
	watchers, leases, connections int
	roundTrip                     time.Duration
}

func scale(ctx context.Context, args []string) error {
	s := scaling{show: show}
	if err := s.parse(args); err != nil {
		return err
	}
	return inScratch(s.dir, func(dir string) (err error) {
		if s.systems, err = buildSystems(s.names, dir); err != nil {
			return err
		}
		return s.measure(ctx)
	})
}

// measure goes on after a part has failed: the others may have taken long to get to.
func (s *scaling) measure(ctx context.Context) (failed error) {
	for _, p := range s.parts {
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

func (s *scaling) parse(args []string) error {
	var names []string
	for _, p := range scaleParts {
		names = append(names, p.name)
	}
	flags := flag.NewFlagSet("bench scale", flag.ExitOnError)
	parts := flags.String("parts", strings.Join(names, ","), "the parts to run")
	systems := flags.String("systems", synodName+","+etcdName, "for gc, crowds, members and distance; the other parts need synod")
	values := flags.String("values", "256,4096", "sizes of a value, for growth and gc")
	sizes := flags.String("sizes", "200MB,2GB", "of all values together, for growth; gc takes the last")
	singleSizes := flags.String("single-sizes", "200MB,8GB", "of all values together, for single")
	members := flags.String("members", "3,5,7", "sizes of a cluster, for the part members")
	flags.IntVar(&s.rounds, "rounds", 3, "of the measurements in growth, single, members and distance")
	flags.IntVar(&s.gcMembers, "gc-members", 1, "members of a cluster in the part gc")
	flags.IntVar(&s.gcRounds, "gc-rounds", 5, "collections that the part gc measures")
	flags.DurationVar(&s.rest, "rest", 5*time.Second, "for which members must be idle before growth and single measure them")
	flags.DurationVar(&s.churnTime, "churn", 10*time.Minute, "of overwrites")
	flags.Int64Var(&s.churnKeys, "churn-keys", 100_000, "keys that are overwritten")
	flags.IntVar(&s.watchers, "watchers", 10_000, "in the part crowds")
	flags.IntVar(&s.leases, "leases", 10_000, "in the part crowds")
	flags.IntVar(&s.connections, "connections", 2000, "in the part crowds")
	flags.DurationVar(&s.roundTrip, "round-trip", 20*time.Millisecond, "between members, in the part distance")
	s.duration, s.allowElections = time.Second, true // elections are counted
	if err := s.loadOptions.parse(flags, args); err != nil {
		return err
	}
	if min(s.rounds, s.gcMembers, s.gcRounds, s.watchers, s.leases, s.connections) < 1 || s.churnKeys < 1 || min(s.churnTime, s.roundTrip) <= 0 {
		return errors.New("counts and times must be positive")
	}
	chosen, partsErr := choose("part", *parts, names)
	s.parts = slices.DeleteFunc(slices.Clone(scaleParts), func(p scalePart) bool { return !chosen[p.name] })
	rivals, systemsErr := choose("system", *systems, []string{synodName, etcdName})
	s.names = slices.DeleteFunc([]string{synodName, etcdName}, func(name string) bool { return !rivals[name] })
	if err := errors.Join(partsErr, systemsErr,
		parseAscending(&s.values, "-values", *values), parseAscending(&s.memberCounts, "-members", *members),
		parseAscending(&s.sizes, "-sizes", *sizes), parseAscending(&s.singleSizes, "-single-sizes", *singleSizes)); err != nil {
		return err
	}
	if s.sizes[0] < slices.Max(s.values) || s.singleSizes[0] < largeValue {
		return errors.New("-sizes and -single-sizes must each hold a value at least")
	}
	return nil
}

// parseAscending reads a list of numbers, which may have units such as MB.
func parseAscending(into *[]int64, name, list string) error {
	var last uint64
	for text := range strings.SplitSeq(list, ",") {
		n, err := humanize.ParseBytes(text)
		if err != nil || n <= last || n > math.MaxInt64 {
			return fmt.Errorf("%s takes positive numbers in ascending order, not %q", name, list)
		}
		*into, last = append(*into, int64(n)), n
	}
	return nil
}

// withSynod calls f with a new cluster of Synod that has no quota.
func (s *scaling) withSynod(ctx context.Context, members int, label string, f func(rig) error, flags ...string) error {
	if s.systems[0].Name != synodName {
		return errors.New("this part needs synod among -systems")
	}
	return s.withRig(ctx, testcluster.Config{System: s.systems[0], Size: members, Flags: append([]string{noQuota}, flags...)}, label, f)
}

// againstEtcd returns a table with a column for each system.
func (s *scaling) againstEtcd(r results, rows []row) string {
	return r.table(s.names, synodName, etcdName, rows)
}

// sideBySide returns a bar for each system, of a figure.
func (s *scaling) sideBySide(r results, label, figure string) (bars []bar) {
	for _, system := range s.names {
		bars = append(bars, bar{label: label + ", " + system, values: r.of(system, figure)})
	}
	return bars
}

func count[N int | int64](n N) string { return humanize.Comma(int64(n)) }

func sizeText(bytes int64) string { return humanize.SIWithDigits(float64(bytes), 2, "B") }

func digits[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }
