package main

import (
	"context"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"

	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	listName = "list"
	pageSize = 500
)

func pod(i int64) string { return podsPrefix + key(i) }

// takeListings loads one cluster of each rival, which then take turns: a listing changes nothing.
func (c *comparison) takeListings(ctx context.Context, systems []testcluster.System) error {
	if c.listKeys == 0 {
		return nil
	}
	rivals := slices.DeleteFunc(slices.Clone(systems), func(s testcluster.System) bool { return !rival(s.Name) })
	return c.withListable(ctx, rivals, nil, func(rigs []rig) error {
		sorted := make([]string, c.listKeys)
		for i := range sorted {
			sorted[i] = pod(int64(i))
		}
		slices.Sort(sorted)
		for round := 1; round <= c.rounds; round++ {
			for _, r := range inTurn(rigs, round) {
				r.label = roundLabel(round)
				if err := (turn{r, c, round}).measureListing(ctx, sorted); err != nil {
					return fmt.Errorf("listing %s: %w", r.system, err)
				}
			}
		}
		return nil
	})
}

// withListable adds a loaded cluster of each system to rigs, and calls f with them all.
func (c *comparison) withListable(ctx context.Context, systems []testcluster.System, rigs []rig, f func([]rig) error) error {
	if len(systems) == 0 {
		return f(rigs)
	}
	return c.withRig(ctx, clusterOf(systems[0]), "before", func(r rig) error {
		r.logf(listName, "loading %d keys", c.listKeys)
		if err := r.preload(ctx, c.listKeys, pod, r.valueSize); err != nil {
			return err
		}
		return c.withListable(ctx, systems[1:], append(rigs, r), f)
	})
}

// measureListing reads one page in every listStride, and each round starts a page later.
// etcd counts the remaining keys for every page, so a whole listing takes it minutes. A page costs
// the same whichever was read before, and every round has the same mix of early and late ones.
func (t turn) measureListing(ctx context.Context, sorted []string) error {
	var starts []int
	keys, pages := 0, (len(sorted)+pageSize-1)/pageSize
	for page := (t.round - 1) % min(t.of.listStride, pages); page < pages; page += t.of.listStride {
		starts = append(starts, page*pageSize)
		keys += min(pageSize, len(sorted)-page*pageSize)
	}
	return t.atLeader(ctx, func(clients pool) error {
		rev, err := revision(ctx, clients[0])
		if err != nil {
			return err
		}
		m, err := t.read(ctx, listName, func() (sample, error) {
			return clients.drive(ctx, 1, counting(int64(len(starts))), func(ctx context.Context, client *clientv3.Client, i int64) error {
				return t.readPage(ctx, client, rev, sorted, starts[i])
			})
		})
		if err == nil {
			t.record(listName+rateSuffix, float64(keys)/m.elapsed.Seconds())
			t.record(listName+p50Suffix, m.ms(0.5))
		}
		return err
	})
}

// readPage asks for the page that begins with sorted[start], as an API server would, and checks it.
func (r rig) readPage(ctx context.Context, client *clientv3.Client, rev int64, sorted []string, start int) error {
	options, left := kubernetes.ListOptions{Limit: pageSize, Revision: rev}, sorted[start:]
	if start > 0 {
		options.Continue = sorted[start-1] + "\x00"
	}
	page, err := kubernetes.Client{Client: client}.List(ctx, podsPrefix, options)
	if err != nil {
		return err
	}
	if page.Count != int64(len(left)) || len(page.Kvs) != min(len(left), pageSize) {
		return fmt.Errorf("a page has %d keys and a count of %d, with %d left", len(page.Kvs), page.Count, len(left))
	}
	for i, kv := range page.Kvs {
		if string(kv.Key) != left[i] || len(kv.Value) != r.valueSize {
			return fmt.Errorf("%s, with %d bytes, is in the place of %s", kv.Key, len(kv.Value), left[i])
		}
	}
	return nil
}
