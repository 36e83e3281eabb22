package compare

import (
	"context"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	listName = "list"
	listing  = "listing in pages of 500"
	keyRate  = "keys per second"
	pageSize = 500
)

func pod(i int64) string { return workload.Pods + workload.Key(i) }

// measureListings loads one cluster of each rival, which then take turns: a listing changes nothing.
func (c *comparison) measureListings(ctx context.Context, systems []testcluster.System) error {
	if !slices.Contains(c.workloads, listName) {
		return nil
	}
	rivals := lists.Filter(systems, func(system testcluster.System) bool { return rival(system.Name, false) })
	return c.WithAll(ctx, lists.Map(rivals, clusterOf), c.sheet, "before", func(rigs []rig.Rig) error {
		for _, r := range rigs {
			r.Logf(listName, "loading %d keys", c.listKeys)
			if err := workload.Preload(ctx, r, c.listKeys, pod); err != nil {
				return err
			}
		}
		sorted := make([]string, c.listKeys)
		for i := range sorted {
			sorted[i] = pod(int64(i))
		}
		slices.Sort(sorted)
		return plan.Rounds(c.rounds, rigs, func(round int, r rig.Rig) error {
			r.Label = fmt.Sprint("round", round)
			return turn{r, round, c.settings}.measureListing(ctx, sorted)
		})
	})
}

// measureListing reads one page in every listStride, and each round starts a page later.
// etcd counts the remaining keys for every page, so a whole listing takes it minutes. A page costs
// the same whichever was read before, and every round has the same mix of early and late ones.
func (t turn) measureListing(ctx context.Context, sorted []string) error {
	var starts []int
	keys, pages := 0, (len(sorted)+pageSize-1)/pageSize
	for page := (t.round - 1) % min(t.listStride, pages); page < pages; page += t.listStride {
		starts = append(starts, page*pageSize)
		keys += min(pageSize, len(sorted)-page*pageSize)
	}
	return t.rig.AtLeader(ctx, func(clients load.Pool) error {
		rev, err := workload.Revision(ctx, clients[0])
		if err != nil {
			return err
		}
		s, err := t.rig.Measure(ctx, rig.Showing(listName, listing), func() (load.Sample, error) {
			return clients.Drive(ctx, 1, load.Counting(int64(len(starts))), func(ctx context.Context, client *clientv3.Client, i int64) error {
				return t.readPage(ctx, client, rev, sorted, starts[i])
			})
		})
		if err != nil {
			return fmt.Errorf("%s: %w", t.rig.System, err)
		}
		t.rig.Results.Add(listing, keyRate, float64(keys)/s.Elapsed.Seconds())
		t.rig.Results.Add(listing, "a page, p50, ms", s.Value(load.P50))
		return nil
	})
}

// readPage asks for the page that begins with sorted[start], as an API server would, and checks it.
func (t turn) readPage(ctx context.Context, client *clientv3.Client, rev int64, sorted []string, start int) error {
	options, left := kubernetes.ListOptions{Limit: pageSize, Revision: rev}, sorted[start:]
	if start > 0 {
		options.Continue = sorted[start-1] + "\x00"
	}
	page, err := kubernetes.Client{Client: client}.List(ctx, workload.Pods, options)
	if err != nil {
		return err
	}
	if page.Count != int64(len(left)) || len(page.Kvs) != min(len(left), pageSize) {
		return fmt.Errorf("a page has %d keys and a count of %d, with %d left", len(page.Kvs), page.Count, len(left))
	}
	for i, kv := range page.Kvs {
		if string(kv.Key) != left[i] || len(kv.Value) != t.ValueSize {
			return fmt.Errorf("%s, with %d bytes, is in the place of %s", kv.Key, len(kv.Value), left[i])
		}
	}
	return nil
}
