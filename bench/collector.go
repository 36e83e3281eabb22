package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	collectionName = "collection"
	cycleSuffix    = "/cycle"
	stopSuffix     = "/stop"
	memorySuffix   = "/memory"
)

// gcLine matches what GODEBUG=gctrace=1 prints at the end of a collection: the wall time of its
// three phases, of which the first and last stop the program. A forced one has more after the P.
var gcLine = regexp.MustCompile(`(?m)^gc \d+ @.*?: ([\d.]+)\+([\d.]+)\+([\d.]+) ms clock.* P$`)

// A collection is one cycle of Go's garbage collector.
type collection struct{ length, longestStop time.Duration }

// parseCollections leaves out the forced ones, which ask no help of the program's goroutines.
func parseCollections(log string) (all []collection) {
	for _, match := range gcLine.FindAllStringSubmatch(log, -1) {
		var phases [3]time.Duration
		for i := range phases {
			ms, _ := strconv.ParseFloat(match[i+1], 64) // the pattern admits only numbers
			phases[i] = time.Duration(ms * float64(time.Millisecond))
		}
		all = append(all, collection{phases[0] + phases[1] + phases[2], max(phases[0], phases[2])})
	}
	return all
}

// collections measures puts across collections that the puts themselves bring about.
// The systems follow one another, since the data of both may not fit in memory.
func (s *scaling) collections(ctx context.Context) error {
	size, found := s.sizes[len(s.sizes)-1], results{}
	var bars []bar
	for _, value := range s.values {
		name := digits(value)
		for _, system := range s.systems {
			cfg := testcluster.Config{System: system, Size: s.gcMembers, Flags: []string{noQuota}, Env: []string{"GODEBUG=gctrace=1"}}
			err := s.withRig(ctx, cfg, "gc-"+name, func(r rig) error {
				r.keys, r.valueSize = size/value, int(value)
				r.logf(loadName, "%s keys", count(r.keys))
				err := r.createKeys(ctx)
				for i := 0; i < s.gcRounds && err == nil; i++ {
					err = r.measureCollection(ctx, func(suffix string, x float64) { found.add(r.system, name+suffix, x) })
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		err := s.show(fmt.Sprintf("Puts by %d callers across one garbage collection of the leader, and %v at least; a cluster of %d, with %s in %s-byte values.\n"+
			"Medians of %d collections, over which the puts add history.\n\n",
			s.callers, leastWindow, s.gcMembers, sizeText(size), count(value), s.gcRounds) + s.againstEtcd(found, []row{
			{"**p99**, ms", name + p99Suffix, atMost(1)},
			{"the slowest, ms", name + worstSuffix, nil},
			{"puts per second", name + rateSuffix, nil},
			{"the collection, ms", name + cycleSuffix, nil},
			{"its longest stop, ms", name + stopSuffix, nil},
			{"resident memory at its peak, with mapped files, MB", name + memorySuffix, nil},
		}))
		if err != nil {
			return err
		}
		bars = append(bars, s.sideBySide(found, count(value)+"-byte values", name+p99Suffix)...)
	}
	return s.charts.bars("gc", "Puts across a garbage collection, with "+sizeText(size), "p99, ms", bars)
}

func (r rig) measureCollection(ctx context.Context, record func(suffix string, value float64)) error {
	var c collection
	s, err := r.putsDuring(ctx, collectionName, longPatience, func(ctx context.Context, _ *clientv3.Client) (w window, err error) {
		c, w, err = r.nextCollection(ctx)
		return w, err
	})
	u, usageErr := usage(r.cluster)
	if err := errors.Join(err, usageErr); err != nil {
		return err
	}
	record(p99Suffix, s.ms(0.99))
	record(worstSuffix, s.ms(1))
	record(rateSuffix, s.rate())
	record(cycleSuffix, milliseconds(c.length))
	record(stopSuffix, milliseconds(c.longestStop))
	record(memorySuffix, megabytes(u.PeakResident))
	return nil
}

// nextCollection waits for the end of a collection of the leader's that starts after the call.
func (r rig) nextCollection(ctx context.Context) (c collection, w window, err error) {
	leader, err := r.leader(ctx)
	if err != nil {
		return c, w, err
	}
	before, err := leader.Log()
	if err != nil {
		return c, w, err
	}
	began, seen := time.Now(), 0
	polled := began
	err = await(ctx, pollInterval, func() (bool, error) {
		previous := polled
		polled = time.Now()
		logged, err := leader.Log()
		if err != nil {
			return false, err
		}
		all := parseCollections(logged[len(before):])
		if len(all) == seen {
			return false, nil
		}
		c, seen = all[len(all)-1], len(all)
		w = window{previous.Add(-c.length), time.Now()} // it ended between the two polls
		return w.from.After(began), nil
	})
	return c, w, err
}
