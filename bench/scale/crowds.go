package scale

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/base/lists"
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

const (
	leasedPrefix = "leased/"
	longTTL      = time.Hour
	shortTTL     = 2 * time.Second // both systems' least
)

// measureLeases grants n leases with a key each, renews and revokes them, and lets as many more expire.
func measureLeases(ctx context.Context, r rig.Rig, n int) error {
	ids := make([]clientv3.LeaseID, n)
	steps := []struct {
		name, title string
		call        load.Request
		left        int // keys afterwards
	}{
		{"grant", "grants, each with a put", func(ctx context.Context, client *clientv3.Client, i int64) (err error) {
			ids[i], err = grantWithKey(ctx, client, i, longTTL)
			return err
		}, n},
		{"renew", "renewals", func(ctx context.Context, client *clientv3.Client, i int64) error {
			_, err := client.KeepAliveOnce(ctx, ids[i])
			return err
		}, n},
		{"revoke", "revocations", func(ctx context.Context, client *clientv3.Client, i int64) error {
			_, err := client.Revoke(ctx, ids[i])
			return err
		}, 0},
	}
	return r.WithClients(ctx, true, func(clients load.Pool) error {
		for _, step := range steps {
			_, err := r.Measure(ctx, rig.Showing(step.name, step.title, load.Rate), func() (load.Sample, error) {
				return clients.Drive(ctx, r.Callers, load.Counting(int64(n)), step.call)
			})
			if err != nil {
				return err
			}
			if _, left, err := workload.Count(ctx, clients[0], leasedPrefix); err != nil || left != int64(step.left) {
				return errors.Join(fmt.Errorf("%d keys are there after each %s, not %d", left, step.name, step.left), err)
			}
		}
		return measureExpiry(ctx, r, clients, n)
	})
}

// measureExpiry records how long the keys of n leases outlast the TTL of the one that was asked for last.
func measureExpiry(ctx context.Context, r rig.Rig, clients load.Pool, n int) error {
	s, err := clients.Drive(ctx, r.Callers, load.Counting(int64(n)), func(ctx context.Context, client *clientv3.Client, i int64) error {
		sent := time.Now()
		_, err := grantWithKey(ctx, client, i, shortTTL)
		if errors.Is(err, rpctypes.ErrLeaseNotFound) && time.Since(sent) >= shortTTL {
			return nil // it rightly expired before its put
		}
		return err
	})
	if err != nil {
		return err
	}
	last := slices.Max(lists.Map(s.Calls, func(call load.Span) time.Duration { return call.Sent }))
	err = load.Await(ctx, load.PollInterval, load.LongTimeout, func() (bool, error) {
		_, left, err := workload.Count(ctx, clients[0], leasedPrefix)
		return left == 0, err
	})
	late := time.Since(s.Began) - last - shortTTL
	r.Logf("expiry", "%.0f ms late", report.Ms(late))
	r.Results.Add("from the end of the last TTL until all keys are gone", "ms", report.Ms(late))
	return err
}

func grantWithKey(ctx context.Context, client *clientv3.Client, i int64, ttl time.Duration) (clientv3.LeaseID, error) {
	lease, err := client.Grant(ctx, int64(ttl/time.Second))
	if err != nil {
		return 0, err
	}
	_, err = client.Put(ctx, leasedPrefix+workload.Key(i), "", clientv3.WithLease(lease.ID))
	return lease.ID, err
}
