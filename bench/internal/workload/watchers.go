package workload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/rig"
)

// An Audience is watchers that count their events, and check them.
type Audience struct {
	heard atomic.Int64
	ctx   context.Context // ends, with a cause, when a watcher fails
}

// WithAudience calls f once n watchers are open. The i-th watches a prefix, with previous values,
// on the members in turn. Those of one member share a stream, as those of an API server do.
// Every event must be the overwriting of a key.
func WithAudience(ctx context.Context, r rig.Rig, n int, prefix func(i int) string, f func(*Audience) error) error {
	return load.WithPinnedPool(r.Cluster.Endpoints(), len(r.Cluster.Members), func(clients load.Pool) error {
		var listening sync.WaitGroup
		defer listening.Wait()
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		watchdog := time.AfterFunc(load.Timeout, func() { fail(fmt.Errorf("%d watchers were not open in %v", n, load.Timeout)) })
		defer watchdog.Stop()

		a := &Audience{ctx: ctx}
		for i := range n {
			responses := clients[i%len(clients)].Watch(ctx, prefix(i), clientv3.WithPrefix(), clientv3.WithPrevKV(), clientv3.WithCreatedNotify())
			if first := <-responses; !first.Created || first.Canceled {
				fail(first.Err())
				return fmt.Errorf("watcher %d was not created: %w", i, context.Cause(ctx))
			}
			listening.Go(func() { fail(a.listen(responses)) })
		}
		watchdog.Stop()
		return f(a)
	})
}

// listen returns why the watcher ended.
func (a *Audience) listen(responses clientv3.WatchChan) error {
	var last int64
	for response := range responses {
		if err := response.Err(); err != nil {
			return fmt.Errorf("a watcher was ended: %w", err)
		}
		for _, e := range response.Events {
			if e.Kv.ModRevision <= last || e.PrevKv == nil || len(e.PrevKv.Value) != len(e.Kv.Value) {
				return fmt.Errorf("the event for %s at revision %d is out of order or lacks its previous value", e.Kv.Key, e.Kv.ModRevision)
			}
			last = e.Kv.ModRevision
		}
		a.heard.Add(int64(len(response.Events)))
	}
	return fmt.Errorf("a watcher was closed after revision %d", last)
}

// Hear waits until exactly so many events have arrived in all.
func (a *Audience) Hear(events int64) error {
	err := load.Await(a.ctx, time.Millisecond, load.Timeout, func() (bool, error) { return a.heard.Load() >= events, nil })
	if heard := a.heard.Load(); err != nil || heard != events {
		return errors.Join(fmt.Errorf("%d events arrived, and %d were due", heard, events), err)
	}
	return nil
}
