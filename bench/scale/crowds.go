package scale

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/testing/testcluster"
)

const fanOutPuts = 20

// crowds gives each crowd a new cluster of each system, once.
func (s *scaling) crowds(ctx context.Context) error {
	var bars report.Bars
	for _, crowd := range []struct {
		name    string
		size    int
		measure func(context.Context, rig.Rig, int) error // records a rate first
	}{
		{"watchers", s.watchers, measureWatchers}, {"leases", s.leases, measureLeases}, {"connections", s.connections, measureConnections},
	} {
		sheet, title := report.NewSheet(), report.Number(crowd.size)+" "+crowd.name
		for _, system := range s.systems {
			err := s.With(ctx, testcluster.Config{System: system, Size: 3}, sheet, crowd.name, func(r rig.Rig) error {
				held, err := r.ElectionsIn(ctx, func() error { return crowd.measure(ctx, r, crowd.size) })
				r.Results.Add(elections, "", held)
				return errors.Join(err, r.RecordPeak("resident memory of the largest member", "at its peak, MB"))
			})
			if err != nil {
				return err
			}
		}
		if err := s.showAgainstEtcd(title+", spread over three members; measured once.", sheet, report.Targets{report.Of(elections, ""): report.None}); err != nil {
			return err
		}
		s.sideBySide(&bars, title, sheet, sheet.Figures[0])
	}
	return s.Charts.Bars("crowds", "Writes under crowds", "compare-and-puts, grants or puts per second", bars)
}

// measureWatchers has each of n watch keys of its own, and then all watch the same.
func measureWatchers(ctx context.Context, r rig.Rig, n int) error {
	r.Keys = max(r.Keys, int64(n))
	if err := workload.Updates(ctx, r, rig.Showing("update", "compare-and-puts of 2 KB, each heard by one", load.Rate, load.P99), n); err != nil {
		return err
	}
	r.Keys = 1
	if err := workload.CreateKeys(ctx, r); err != nil {
		return err
	}
	put := workload.Put(r)
	return r.AtLeader(ctx, func(clients load.Pool) error {
		return workload.WithAudience(ctx, r, n, func(int) string { return workload.Key(0) }, func(a *workload.Audience) error {
			_, err := r.Measure(ctx, rig.Showing("fan-out", "from a put until all have heard it", load.P50), func() (load.Sample, error) {
				return clients.Drive(ctx, 1, load.Counting(fanOutPuts), func(ctx context.Context, client *clientv3.Client, i int64) error {
					if err := put(ctx, client, i); err != nil {
						return err
					}
					return a.Hear((i + 1) * int64(n))
				})
			})
			return err
		})
	})
}

func measureConnections(ctx context.Context, r rig.Rig, n int) error {
	put, puts := workload.Put(r), rig.Showing("connections", "puts, with a caller on each", load.Rate, load.P50, load.P99)
	return load.WithPinnedPool(r.Cluster.Endpoints(), n, func(clients load.Pool) error {
		_, err := load.Drive(ctx, r.Callers, load.Counting(int64(n)), func(ctx context.Context, _ int, i int64) error { return put(ctx, clients[i], i) })
		if err != nil {
			return fmt.Errorf("opening %d connections: %w", n, err)
		}
		// A call takes long with so many callers, so the stretch is longer too.
		_, err = r.WarmAndMeasure(ctx, puts, func(length time.Duration) (load.Sample, error) {
			return clients.Drive(ctx, n, load.Lasting(3*length), put)
		})
		return err
	})
}
