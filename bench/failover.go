package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/testing/testcluster"
)

// A failure is one way for the leader to fail.
type failure struct {
	name, title string
	inflict     func(*testcluster.Member) error
	share       float64 // the target, as a share of etcd's pause
}

var failures = []failure{
	{"killed", "the leader is killed", func(m *testcluster.Member) error { m.Kill(); return nil }, 0.2},
	{"frozen", "the leader is frozen", func(m *testcluster.Member) error { return m.Pause() }, 0.5},
}

const (
	pauseSuffix = "/pause"
	// probeInterval is the time between the puts that find the end of a pause. Each is
	// a call of its own, so that no client's timeout or backoff is measured.
	probeInterval = 2 * time.Millisecond
)

// measurePause fails the leader, and records how long it is until a put that is sent
// afterwards, to a follower, succeeds.
func (t turn) measurePause(ctx context.Context, f failure) error {
	leader, err := t.leader(ctx)
	if err != nil {
		return err
	}
	clients, err := newPool([]string{t.cluster.Others(leader)[t.round%2].Endpoint})
	if err != nil {
		return err
	}
	defer clients.close()
	if _, err := clients.drive(ctx, clientCount, lasting(settling), t.put()); err != nil {
		return err
	}
	began := time.Now()
	if err := f.inflict(leader); err != nil {
		return err
	}
	ended, err := firstSuccess(ctx, clients[0], t.put())
	if err != nil {
		return err
	}
	t.record(f.name+pauseSuffix, milliseconds(ended.Sub(began)))
	t.logf(f.name, "pause %.0f ms", milliseconds(ended.Sub(began)))
	return nil
}

// firstSuccess starts a call after each probeInterval, and returns when the first succeeded.
func firstSuccess(ctx context.Context, client *clientv3.Client, call request) (time.Time, error) {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithTimeout(ctx, patience)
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
