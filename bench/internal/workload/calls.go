// Package workload has the loads that both the comparison and the tests of scale put on a store.
package workload

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/rig"
)

// KeySize is the length of a Key.
const KeySize = 20

// KeyPrefix begins every Key.
const KeyPrefix = "key/"

// Key returns the i-th key. An odd multiplier scatters the keys without making
// two equal: keys in order would flatter any tree.
func Key(i int64) string { return fmt.Sprintf(KeyPrefix+"%016x", uint64(i)*0x9e3779b97f4a7c15) }

// Preload puts values under the keys name(0) to name(n-1), in large transactions, and returns
// once every member has them. Any rig.MaxTxnOps keys in a row must differ.
func Preload(ctx context.Context, r rig.Rig, n int64, name func(int64) string) error {
	const callers, txnBytes = 16, 128 << 10
	if r.System == rig.Nothing {
		return nil
	}
	r.AllowElections = true // nothing is measured yet
	value, each := load.RandomValue(r.ValueSize), int64(min(rig.MaxTxnOps, max(1, txnBytes/r.ValueSize)))
	txn := func(ctx context.Context, client *clientv3.Client, i int64) error {
		var puts []clientv3.Op
		for k := i * each; k < min((i+1)*each, n); k++ {
			puts = append(puts, clientv3.OpPut(name(k), value))
		}
		_, err := client.Txn(ctx).Then(puts...).Commit()
		return err
	}
	err := r.AtLeader(ctx, func(clients load.Pool) error {
		_, err := clients.Drive(ctx, callers, load.Counting((n+each-1)/each), txn)
		return err
	})
	if err != nil {
		return fmt.Errorf("loading %d keys: %w", n, err)
	}
	ctx, cancel := context.WithTimeout(ctx, load.LongTimeout)
	defer cancel()
	return r.Cluster.Restart(ctx) // all run, so this only waits
}

// CreateKeys preloads the keys that puts and gets go to.
func CreateKeys(ctx context.Context, r rig.Rig) error { return Preload(ctx, r, r.Keys, Key) }

// pick returns the key of call i. The prime stride reaches every key before any twice,
// and far from the order in which they were loaded.
func pick(i, keys int64) string { return Key(i * 2_654_435_761 % keys) }

// Put returns a request that overwrites one of the rig's keys.
func Put(r rig.Rig) load.Request {
	value := load.RandomValue(r.ValueSize)
	return func(ctx context.Context, client *clientv3.Client, i int64) error {
		_, err := client.Put(ctx, pick(i, r.Keys), value)
		return err
	}
}

func get(r rig.Rig) load.Request {
	return func(ctx context.Context, client *clientv3.Client, i int64) error {
		reply, err := client.Get(ctx, pick(i, r.Keys))
		if err == nil && r.System != rig.Nothing && (len(reply.Kvs) != 1 || len(reply.Kvs[0].Value) != r.ValueSize) {
			return fmt.Errorf("a get of %s returned %v", pick(i, r.Keys), reply.Kvs)
		}
		return err
	}
}

// Calls is one way of calling a cluster.
type Calls struct {
	Name, Title string
	Gets        bool // linearizable gets, not puts
	Spread      bool // to every member, not just the leader
	Alone       bool // one caller
}

// These are the ways that are measured.
var (
	PutLeader = Calls{Name: "put-leader", Title: "puts to the leader"}
	PutSpread = Calls{Name: "put-spread", Title: "puts spread over all", Spread: true}
	PutOne    = Calls{Name: "put-one", Title: "puts by one caller", Alone: true}
	GetSpread = Calls{Name: "get-spread", Title: "gets spread over all", Gets: true, Spread: true}
	GetLeader = Calls{Name: "get-leader", Title: "gets to the leader", Gets: true}
)

// Usual are the measures that a table has of a steady load.
var Usual = []string{load.Rate, load.P50, load.P99, load.CPU}

// Run warms up, and then records the usual measures.
func (c Calls) Run(ctx context.Context, r rig.Rig) (s load.Sample, err error) {
	call := Put(r)
	if c.Gets {
		call = get(r)
	}
	if c.Alone {
		r.Callers = 1
	}
	err = r.WithClients(ctx, c.Spread, func(clients load.Pool) (err error) {
		s, err = r.WarmAndMeasure(ctx, rig.Showing(c.Name, c.Title, Usual...), func(length time.Duration) (load.Sample, error) {
			return clients.Drive(ctx, r.Callers, load.Lasting(length), call)
		})
		return err
	})
	return s, err
}

// RunAll runs one after another.
func RunAll(ctx context.Context, r rig.Rig, all ...Calls) error {
	for _, c := range all {
		if _, err := c.Run(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// Count returns the store's present revision, and how many keys have a prefix.
func Count(ctx context.Context, client *clientv3.Client, prefix string) (revision, keys int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	reply, err := client.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, 0, err
	}
	return reply.Header.Revision, reply.Count, nil
}

// Revision returns the store's present revision.
func Revision(ctx context.Context, client *clientv3.Client) (int64, error) {
	revision, _, err := Count(ctx, client, Key(0))
	return revision, err
}

// CompactAll drops all history, and returns the revision that is left.
func CompactAll(ctx context.Context, client *clientv3.Client, options ...clientv3.CompactOption) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	rev, err := Revision(ctx, client)
	if err == nil {
		_, err = client.Compact(ctx, rev, options...)
	}
	return rev, err
}
