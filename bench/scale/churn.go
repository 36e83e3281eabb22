package scale

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
)

const (
	churnStages = 10
	// In each stage there are so many compactions, and so many readings of memory and disk between two.
	stageCompactions   = 6
	compactionReadings = 5
	// level is the most that the last three stages may exceed the three before them by.
	level = 1.1
)

// A gauge follows the megabytes of something.
type gauge struct {
	report.Series
	peaks [churnStages]float64
}

func (g *gauge) note(stage int, at time.Duration, bytes int64) {
	g.Add(at.Minutes(), report.MB(bytes))
	g.peaks[stage] = max(g.peaks[stage], report.MB(bytes))
}

// A churner overwrites keys and compacts, and follows the largest member's memory and disk.
type churner struct {
	rig.Rig
	interval     time.Duration // between compactions
	began, due   time.Time     // the latter, of the latest reading
	memory, disk gauge
	compactAt    int64
	rows         string
}

func (s *scaling) churn(ctx context.Context) error {
	return s.withSynod(ctx, 1, 3, nil, func(rigs []rig.Rig) error {
		c := &churner{Rig: rigs[0], interval: s.churnTime / churnStages / stageCompactions}
		c.Keys, c.Label, c.memory.Label, c.disk.Label = s.churnKeys, "churn", "resident memory", "disk"
		if err := workload.CreateKeys(ctx, c.Rig); err != nil {
			return err
		}
		held, err := c.ElectionsIn(ctx, func() error {
			return c.WithClients(ctx, true, func(clients load.Pool) error { return c.run(ctx, clients) })
		})
		if err != nil {
			return err
		}
		return errors.Join(s.show(c.report(held)),
			s.Charts.Lines("churn", "Overwrites with compaction: the largest member", "minutes", "MB", c.memory.Series, c.disk.Series))
	})
}

func (c *churner) run(ctx context.Context, clients load.Pool) error {
	c.began, c.due = time.Now(), time.Now()
	for stage := range churnStages {
		s, err := clients.DriveWhile(ctx, c.Callers, workload.Put(c.Rig), func(ctx context.Context) error { return c.tend(ctx, stage, clients[0]) })
		if err != nil {
			return err
		}
		memory, disk := report.Number(c.memory.peaks[stage]), report.Number(c.disk.peaks[stage])
		c.rows += report.Row(time.Since(c.began).Round(time.Second).String(),
			report.Number(s.Value(load.Rate)), report.Number(s.Value(load.P99)), report.Number(s.Value(load.Slowest)), memory, disk)
		c.Logf("overwrites", "%v  memory %s MB  disk %s MB", s, memory, disk)
	}
	return nil
}

// tend takes the readings of a stage, and makes its compactions.
func (c *churner) tend(ctx context.Context, stage int, client *clientv3.Client) error {
	for range stageCompactions {
		for range compactionReadings {
			c.due = c.due.Add(c.interval / compactionReadings)
			u, err := c.UsageAfter(ctx, time.Until(c.due))
			disk, diskErr := c.DiskUsed()
			if err := errors.Join(err, diskErr); err != nil {
				return err
			}
			c.memory.note(stage, time.Since(c.began), u.Resident)
			c.disk.note(stage, time.Since(c.began), disk)
		}
		if err := c.compact(ctx, client); err != nil {
			return err
		}
	}
	return nil
}

// compact drops what was history at the previous call, as Kubernetes does.
func (c *churner) compact(ctx context.Context, client *clientv3.Client) error {
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	rev, err := workload.Revision(ctx, client)
	if err != nil || rev == c.compactAt {
		return err
	}
	if c.compactAt > 0 {
		_, err = client.Compact(ctx, c.compactAt)
	}
	c.compactAt = rev
	return err
}

func (c *churner) report(held float64) string {
	out := fmt.Sprintf("Three members; %d callers, spread over all, overwrite %s keys with %s-byte values, and the history is compacted every %v.\n\n",
		c.Callers, report.Number(c.Keys), report.Number(c.ValueSize), c.interval) +
		report.Head("until", "puts per second", "p99, ms", "the slowest, ms", "most resident memory, MB", "most disk, MB") + c.rows +
		"\n" + report.Head("", "", "target")
	for _, g := range []gauge{c.memory, c.disk} {
		growth := levelling(g.peaks[:])
		out += report.Row("most "+g.Label+" in the last three rows, over that in the three before", fmt.Sprintf("%.2fx", growth), report.AtMost(level).Judge(growth))
	}
	return out + report.Row("elections", report.Number(held), report.None.Judge(held))
}

// levelling returns the highest of the last three peaks over that of the three before them.
func levelling(peaks []float64) float64 {
	n := len(peaks)
	return slices.Max(peaks[n-3:]) / slices.Max(peaks[n-6:n-3])
}
