package scale

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/testing/testcluster"
)

const acrossGC = "puts across a collection"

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
	size := s.sizes[len(s.sizes)-1]
	var bars report.Bars
	for _, value := range s.values {
		sheet, p99 := report.NewSheet(), report.Of(acrossGC, load.P99)
		for _, system := range s.systems {
			cfg := testcluster.Config{System: system, Size: 1, Flags: []string{noQuota}, Env: []string{"GODEBUG=gctrace=1"}}
			err := s.With(ctx, cfg, sheet, fmt.Sprint("gc-", value), func(r rig.Rig) error {
				r.Keys, r.ValueSize = size/value, int(value)
				r.Logf("load", "%s keys", report.Number(r.Keys))
				err := workload.CreateKeys(ctx, r)
				for i := 0; i < s.gcRounds && err == nil; i++ {
					err = measureCollection(ctx, r)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		introduction := fmt.Sprintf("Puts by %d callers across one garbage collection of the leader, and %v at least; a cluster of 1, with %s in %s-byte values.\n"+
			"Medians of %d collections, over which the puts add history.",
			s.Callers, workload.LeastWindow, sizeText(size), report.Number(value), s.gcRounds)
		if err := s.showAgainstEtcd(introduction, sheet, report.Targets{p99: report.AtMost(1)}); err != nil {
			return err
		}
		s.sideBySide(&bars, report.Number(value)+"-byte values", sheet, p99)
	}
	return s.Charts.Bars("gc", "Puts across a garbage collection, with "+sizeText(size), "p99, ms", bars)
}

func measureCollection(ctx context.Context, r rig.Rig) error {
	var c collection
	err := workload.PutsDuring(ctx, r, rig.Showing("collection", acrossGC, load.P99, load.Slowest, load.Rate), load.LongTimeout, c.await)
	if err != nil {
		return err
	}
	r.Results.Add(acrossGC, "the collection, ms", report.Ms(c.length))
	r.Results.Add(acrossGC, "its longest stop, ms", report.Ms(c.longestStop))
	return r.RecordPeak(acrossGC, "resident memory at its peak, with mapped files, MB")
}

// await waits for the end of a collection of the leader's that starts after the call, and sets c to it.
func (c *collection) await(ctx context.Context, r rig.Rig, _ *clientv3.Client) (w load.Window, err error) {
	leader, err := r.Leader(ctx)
	if err != nil {
		return w, err
	}
	before, err := leader.Log()
	if err != nil {
		return w, err
	}
	began, seen := time.Now(), 0
	polled := began
	err = load.Await(ctx, load.PollInterval, load.LongTimeout, func() (bool, error) {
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
		*c, seen = all[len(all)-1], len(all)
		w = load.Since(previous.Add(-c.length)) // it ended between the two polls
		return w.From.After(began), nil
	})
	return w, err
}
