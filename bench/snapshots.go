package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/testing/testcluster"
)

// What a member logs when it has taken a snapshot.
const (
	synodSnapshotted = "took a snapshot"
	etcdSnapshotted  = "saved snapshot to disk"
)

// snapshotsOf returns how many snapshots a member has taken, and whether it is seen to be writing one.
func (r rig) snapshotsOf(m *testcluster.Member) (taken int, writing bool, err error) {
	logged, err := m.Log()
	if r.system == etcdName {
		taken = strings.Count(logged, etcdSnapshotted)
		return taken, strings.Count(logged, "triggering snapshot") > taken, err
	}
	unfinished, globErr := filepath.Glob(filepath.Join(m.Dir, "*taken*"))
	return strings.Count(logged, synodSnapshotted), len(unfinished) > 0, errors.Join(err, globErr)
}

// nextSnapshot lasts from when the first member starts its next snapshot until the last has finished.
func (r rig) nextSnapshot(ctx context.Context, _ *clientv3.Client) (window, error) {
	members := r.cluster.Members
	w, started, before := window{from: time.Now()}, false, map[*testcluster.Member]int{}
	err := await(ctx, pollInterval, func() (bool, error) {
		w.to = time.Now()
		finished := 0
		for _, m := range members {
			taken, writing, err := r.snapshotsOf(m)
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
			w.from = w.to
		}
		return finished == len(members), nil
	})
	if err != nil {
		return w, fmt.Errorf("not every member took a snapshot: %w", err)
	}
	return w, nil
}

// snapshotBytes returns the size of a member's newest snapshot, or 0 if it has none.
func snapshotBytes(m *testcluster.Member) (int64, error) {
	names, err := filepath.Glob(filepath.Join(m.Dir, "snapshot-*-0*"))
	if len(names) == 0 {
		return 0, err
	}
	info, err := os.Stat(names[len(names)-1])
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
