package scale

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
)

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
	var last time.Duration
	for _, call := range s.Calls {
		last = max(last, call.Sent)
	}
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
