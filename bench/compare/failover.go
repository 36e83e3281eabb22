package compare

import (
	"context"
	"fmt"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	pause  = "pause in writes"
	killed = "after the leader is killed, ms"
	frozen = "after the leader is frozen, ms"

	// probeInterval is the time between the puts that find the end of a pause. Each is
	// a call of its own, so that no client's timeout or backoff is measured.
	probeInterval = 2 * time.Millisecond
)

func (t turn) measureKilled(ctx context.Context) error {
	return t.measurePause(ctx, killed, func(leader *testcluster.Process) error {
		leader.Kill()
		return nil
	})
}

func (t turn) measureFrozen(ctx context.Context) error {
	return t.measurePause(ctx, frozen, (*testcluster.Process).Pause)
}

// measurePause fails the leader, and records how long it is until a put that is sent
// afterwards, to a follower, succeeds.
func (t turn) measurePause(ctx context.Context, measure string, fail func(*testcluster.Process) error) error {
	leader, err := t.rig.Leader(ctx)
	if err != nil {
		return err
	}
	follower, put := t.rig.Cluster.Others(leader)[t.round%2], workload.Put(t.rig)
	return load.WithPool([]string{follower.Endpoint}, func(clients load.Pool) error {
		if _, err := clients.Drive(ctx, load.Clients, load.Lasting(settling), put); err != nil {
			return err
		}
		began := time.Now()
		if err := fail(leader.Process); err != nil {
			return err
		}
		ended, err := firstSuccess(ctx, clients[0], put)
		if err == nil {
			t.rig.Results.Add(pause, measure, report.Ms(ended.Sub(began)))
			t.rig.Logf("pause", "%s: %.0f", measure, report.Ms(ended.Sub(began)))
		}
		return err
	})
}

// firstSuccess starts a call after each probeInterval, and returns when the first succeeded.
func firstSuccess(ctx context.Context, client *clientv3.Client, call load.Request) (time.Time, error) {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	succeeded, ticker := make(chan time.Time, 1), time.NewTicker(probeInterval)
	defer ticker.Stop()
	for i := int64(0); ; i++ {
		select {
		case at := <-succeeded:
			return at, nil
		case <-ctx.Done():
			return time.Time{}, fmt.Errorf("writes did not resume: %w", ctx.Err())
		case <-ticker.C:
		}
		calls.Go(func() {
			if call(ctx, client, i) == nil {
				select {
				case succeeded <- time.Now():
				default:
				}
			}
		})
	}
}
