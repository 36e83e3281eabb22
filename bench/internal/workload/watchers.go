package workload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"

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

// Pods is the prefix of the keys that are used through the package that Kubernetes' API server uses.
const Pods = "/registry/pods/"

const objectSize = 2048

func namespace(i int) string { return fmt.Sprintf("%sns%05d/", Pods, i) }

// Updates measures compare-and-puts, spread over the members. The keys are spread over as many
// namespaces as there are watchers, and each watches one, so a write makes one event.
// The clock runs until the last event has arrived: a system gains nothing by letting watchers lag.
func Updates(ctx context.Context, r rig.Rig, of rig.Subject, watchers int) error {
	name := func(i int64) string { return fmt.Sprintf("%spod%07d", namespace(int(i)%watchers), i) }
	r.ValueSize = objectSize
	if err := Preload(ctx, r, r.Keys, name); err != nil {
		return err
	}
	return r.WithClients(ctx, true, func(clients load.Pool) error {
		update, err := updater(ctx, clients[0], r.Keys, name)
		if err != nil {
			return err
		}
		return WithAudience(ctx, r, watchers, namespace, func(a *Audience) error {
			var written int64
			_, err := r.WarmAndMeasure(ctx, of, func(length time.Duration) (load.Sample, error) {
				s, err := clients.Drive(ctx, r.Callers, load.Lasting(length), update)
				if written += int64(len(s.Calls)); err == nil {
					err = a.Hear(written)
				}
				s.Elapsed = time.Since(s.Began)
				return s, err
			})
			return err
		})
	})
}

// updater returns a request that replaces a key if its revision is the one last seen. Otherwise
// the same transaction reads the key, and the request tries again with that.
func updater(ctx context.Context, client *clientv3.Client, keys int64, name func(int64) string) (load.Request, error) {
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	present, err := client.Get(ctx, Pods, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, err
	}
	seen := map[string]*atomic.Int64{}
	for _, kv := range present.Kvs {
		seen[string(kv.Key)] = new(atomic.Int64)
		seen[string(kv.Key)].Store(kv.ModRevision)
	}
	if int64(len(seen)) != keys {
		return nil, fmt.Errorf("%d keys were loaded, and %d are there", keys, len(seen))
	}
	value := []byte(load.RandomValue(objectSize))
	return func(ctx context.Context, client *clientv3.Client, i int64) error {
		k := name(i % keys)
		for expected := seen[k].Load(); ; {
			reply, err := kubernetes.Client{Client: client}.OptimisticPut(ctx, k, value, expected, kubernetes.PutOptions{GetOnFailure: true})
			switch {
			case err != nil:
				return err
			case reply.Succeeded:
				seen[k].Store(reply.Revision)
				return nil
			case reply.KV == nil || reply.KV.ModRevision == expected:
				return fmt.Errorf("the comparison of %s with revision %d failed, and found %v", k, expected, reply.KV)
			}
			expected = reply.KV.ModRevision
		}
	}, nil
}
