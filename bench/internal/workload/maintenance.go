package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/internal/testing/testcluster"
)

// LeastWindow is as long as a short episode is taken to be. A stall in it delays one call
// of each caller, which may be too few for the p99, so the slowest is reported too.
const LeastWindow = time.Second

// An Episode waits for something to happen in a cluster, or makes it happen, and says when it did.
type Episode func(ctx context.Context, r rig.Rig, client *clientv3.Client) (load.Window, error)

// PutsDuring measures the puts to the leader that are in flight during an episode.
func PutsDuring(ctx context.Context, r rig.Rig, of rig.Subject, timeout time.Duration, happen Episode) error {
	return r.AtLeader(ctx, func(clients load.Pool) error {
		var w load.Window
		meanwhile := func(ctx context.Context) (err error) {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			if err := load.Sleep(ctx, LeastWindow*3/4); err != nil {
				return err
			}
			if w, err = happen(ctx, r, clients[0]); err != nil {
				return err
			}
			margin := max(0, LeastWindow-w.Length()) / 2
			w.From, w.To = w.From.Add(-margin), w.To.Add(margin)
			return load.Sleep(ctx, time.Until(w.To))
		}
		_, err := r.Measure(ctx, of, func() (load.Sample, error) {
			s, err := clients.DriveWhile(ctx, r.Callers, Put(r), meanwhile)
			if s = s.During(w); err == nil && len(s.Calls) == 0 {
				err = errors.New("no put was in flight")
			}
			return s, err
		})
		return err
	})
}

// BackUp reads a backup as fast as it comes, and checks that it is large enough to hold the values.
func BackUp(ctx context.Context, r rig.Rig, client *clientv3.Client) (load.Window, error) {
	ctx, cancel := context.WithTimeout(ctx, load.LongTimeout)
	defer cancel()
	began := time.Now()
	stream, err := client.SnapshotWithVersion(ctx)
	if err != nil {
		return load.Window{}, err
	}
	size, err := io.Copy(io.Discard, stream.Snapshot)
	if values := r.Keys * int64(r.ValueSize); err == nil && size < values {
		err = fmt.Errorf("a backup of %d bytes cannot hold %d of values", size, values)
	}
	return load.Since(began), errors.Join(err, stream.Snapshot.Close())
}

// Snapshots returns how many a member has taken, and whether it is seen to be writing one.
func Snapshots(r rig.Rig, m *testcluster.Member) (taken int, writing bool, err error) {
	logged, err := m.Log()
	if r.System == rig.Etcd {
		taken = strings.Count(logged, "saved snapshot to disk")
		return taken, strings.Count(logged, "triggering snapshot") > taken, err
	}
	unfinished, globErr := filepath.Glob(filepath.Join(m.Dir, "*taken*"))
	return strings.Count(logged, "took a snapshot"), len(unfinished) > 0, errors.Join(err, globErr)
}
