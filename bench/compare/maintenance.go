package compare

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	during = "puts during a " // and the name of an episode

	// compactedVersions of each key are there to be dropped.
	compactedVersions = 10
	// sweepTime covers Synod's compaction, which answers at once and starts to free the versions a second later.
	sweepTime = 2 * time.Second
)

func (t turn) measureEpisode(ctx context.Context, name string, happen workload.Episode) error {
	return workload.PutsDuring(ctx, t.rig, rig.Showing(name, during+name, load.P99, load.Slowest, load.Length), 2*load.Timeout, happen)
}

// measureSnapshot measures both things that go by that name: the snapshot that members take of their
// own accord, and the backup that a client asks for. Synod's own snapshot writes the whole state and
// etcd's only commits its database, while a backup is the same work for both.
func (t turn) measureSnapshot(ctx context.Context) error {
	t.rig.Keys = t.snapshotKeys
	if err := workload.CreateKeys(ctx, t.rig); err != nil {
		return err
	}
	if err := t.measureEpisode(ctx, "snapshot", nextSnapshot); err != nil {
		return err
	}
	return t.measureEpisode(ctx, "backup", workload.BackUp)
}

// nextSnapshot lasts from when the first member starts its next snapshot until the last has finished.
func nextSnapshot(ctx context.Context, r rig.Rig, _ *clientv3.Client) (load.Window, error) {
	members := r.Cluster.Members
	w, started, before := load.Window{From: time.Now()}, false, map[*testcluster.Member]int{}
	err := load.Await(ctx, load.PollInterval, load.LongTimeout, func() (bool, error) {
		w.To = time.Now()
		finished := 0
		for _, m := range members {
			taken, writing, err := workload.Snapshots(r, m)
			if err != nil {
				return false, err
			}
			if _, known := before[m]; !known {
				before[m] = taken
			}
			if taken > before[m] {
				finished++
			}
			started = started || writing || finished > 0
		}
		if !started {
			w.From = w.To
		}
		return finished == len(members), nil
	})
	if err != nil {
		return w, fmt.Errorf("not every member took a snapshot: %w", err)
	}
	return w, nil
}

func (t turn) measureCompaction(ctx context.Context) error {
	if err := workload.Preload(ctx, t.rig, (compactedVersions+1)*t.Keys, func(i int64) string { return workload.Key(i % t.Keys) }); err != nil {
		return err
	}
	return t.measureEpisode(ctx, "compaction", compaction)
}

// compaction lasts until etcd has removed the versions from its database, and sweepTime at least.
func compaction(ctx context.Context, _ rig.Rig, client *clientv3.Client) (load.Window, error) {
	began := time.Now()
	rev, err := workload.CompactAll(ctx, client, clientv3.WithCompactPhysical())
	if err != nil {
		return load.Window{}, err
	}
	if _, err := client.Get(ctx, workload.Key(0), clientv3.WithRev(rev-1)); !errors.Is(err, rpctypes.ErrCompacted) {
		return load.Window{}, errors.Join(fmt.Errorf("revision %d is not reported as compacted", rev-1), err)
	}
	err = load.Sleep(ctx, sweepTime-time.Since(began))
	return load.Since(began), err
}
