package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/testing/testcluster"
)

// loadOptions are the flags of the subcommands that load a store.
type loadOptions struct {
	commonOptions
	keys           int64
	duration       time.Duration
	allowElections bool
}

// parse takes a duration or allowElections that is already set as the default.
func (o *loadOptions) parse(flags *flag.FlagSet, args []string) error {
	flags.Int64Var(&o.keys, "keys", 10_000, "distinct keys")
	flags.DurationVar(&o.duration, "duration", cmp.Or(o.duration, 2*time.Second), "of each measurement, after a fifth as much to warm up")
	flags.BoolVar(&o.allowElections, "allow-elections", o.allowElections, "go on if the lead passes during a measurement")
	if err := o.commonOptions.parse(flags, args); err != nil {
		return err
	}
	if o.keys < maxTxnOps || o.duration <= 0 {
		return fmt.Errorf("-keys must be at least %d, and -duration positive", maxTxnOps)
	}
	return nil
}

// A rig is a running cluster, and the settings of the load to put on it.
type rig struct {
	loadOptions
	cluster *testcluster.Cluster
	system  string
	label   string // tells this use from the system's others, in the log and in the names of profiles
}

// withRig calls f with a new cluster and then removes it.
func (o loadOptions) withRig(ctx context.Context, cfg testcluster.Config, label string, f func(rig) error) error {
	r := rig{loadOptions: o, system: cfg.System.Name, label: label}
	if r.profiling() {
		cfg.Flags = append(cfg.Flags, "--enable-pprof")
	}
	return o.withCluster(ctx, cfg, func(c *testcluster.Cluster) error {
		r.cluster = c
		return f(r)
	})
}

// stores reports whether the system keeps what it is given.
func (r rig) stores() bool { return r.system != nothingName }

func (r rig) logf(what, format string, args ...any) {
	log.Printf("%s  %-7s  %-10s  %s", r.label, r.system, what, fmt.Sprintf(format, args...))
}

func (r rig) leader(ctx context.Context) (*testcluster.Member, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return r.cluster.Leader(ctx)
}

// term returns the leader's term, which an election raises.
func (r rig) term(ctx context.Context) (uint64, error) {
	leader, err := r.leader(ctx)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, err := leader.Status(ctx)
	return status.GetRaftTerm(), err
}

// electionsIn calls f, and returns how many elections were held meanwhile.
func (r rig) electionsIn(ctx context.Context, f func() error) (float64, error) {
	before, err := r.term(ctx)
	if err != nil {
		return 0, err
	}
	if err := f(); err != nil {
		return 0, err
	}
	after, err := r.term(ctx)
	return float64(after) - float64(before), err
}

// atLeader calls f with clients of the leader, and by default fails if the lead passes meanwhile.
func (r rig) atLeader(ctx context.Context, f func(pool) error) error {
	return r.withClients(ctx, false, f)
}

// withClients is atLeader, with clients of all members if spread is set.
func (r rig) withClients(ctx context.Context, spread bool, f func(pool) error) error {
	leader, err := r.leader(ctx)
	if err != nil {
		return err
	}
	endpoints := []string{leader.Endpoint}
	if spread {
		endpoints = r.cluster.Endpoints()
	}
	clients, err := newPool(endpoints)
	if err != nil {
		return err
	}
	defer clients.close()
	if err := f(clients); err != nil {
		return err
	}
	after, err := r.leader(ctx)
	if err != nil || after == leader {
		return err
	}
	if !r.allowElections {
		return fmt.Errorf("the lead passed from %s to %s under load; to go on regardless, use -allow-elections", leader.Name, after.Name)
	}
	r.logf("election", "the lead passed from %s to %s", leader.Name, after.Name)
	return nil
}

// preload is that of a pool, with values of the given size. It returns once every member has them.
func (r rig) preload(ctx context.Context, n int64, name func(int64) string, valueSize int) error {
	if !r.stores() {
		return nil
	}
	r.allowElections = true // nothing is measured yet
	err := r.atLeader(ctx, func(clients pool) error { return clients.preload(ctx, n, name, randomValue(valueSize)) })
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, longPatience)
	defer cancel()
	return r.cluster.Restart(ctx) // all run, so this only waits
}

func (r rig) createKeys(ctx context.Context) error { return r.preload(ctx, r.keys, key, r.valueSize) }

// pick returns the key of call i. The prime stride reaches every key before any twice,
// and far from the order in which they were loaded.
func (r rig) pick(i int64) string { return key(i * 2_654_435_761 % r.keys) }

func (r rig) put() request {
	value := randomValue(r.valueSize)
	return func(ctx context.Context, client *clientv3.Client, i int64) error {
		_, err := client.Put(ctx, r.pick(i), value)
		return err
	}
}

func (r rig) get(ctx context.Context, client *clientv3.Client, i int64) error {
	reply, err := client.Get(ctx, r.pick(i))
	if err == nil && r.stores() && (len(reply.Kvs) != 1 || len(reply.Kvs[0].Value) != r.valueSize) {
		return fmt.Errorf("a get of %s returned %v", r.pick(i), reply.Kvs)
	}
	return err
}

// A workload is one way of calling a cluster.
type workload struct {
	name, title string
	gets        bool // linearizable gets, not puts
	spread      bool // to every member, not just the leader
	alone       bool // one caller
}

var (
	putLeader = workload{name: "put-leader", title: "puts to the leader"}
	putSpread = workload{name: "put-spread", title: "puts spread over all", spread: true}
	putOne    = workload{name: "put-one", title: "puts by one caller", alone: true}
	getSpread = workload{name: "get-spread", title: "gets spread over all", gets: true, spread: true}
	getLeader = workload{name: "get-leader", title: "gets to the leader", gets: true}
)

// A reading is a sample, and the CPU time that all the servers spent on it.
type reading struct {
	sample
	cpu time.Duration
}

func (m reading) cpuMicros() float64 { return 1000 * milliseconds(m.cpu) / float64(len(m.latencies)) }

// run warms up and then measures a workload.
func (r rig) run(ctx context.Context, w workload) (m reading, err error) {
	callers, call := r.callers, r.put()
	if w.alone {
		callers = 1
	}
	if w.gets {
		call = r.get
	}
	err = r.withClients(ctx, w.spread, func(clients pool) (err error) {
		m, err = r.warmAndRead(ctx, w.name, func(length time.Duration) (sample, error) {
			return clients.drive(ctx, callers, lasting(length), call)
		})
		return err
	})
	return m, err
}

// warmAndRead calls load twice: briefly to warm up, and then to measure.
func (r rig) warmAndRead(ctx context.Context, name string, load func(length time.Duration) (sample, error)) (reading, error) {
	if _, err := load(r.duration / 5); err != nil {
		return reading{}, fmt.Errorf("%s, warming up: %w", name, err)
	}
	return r.read(ctx, name, func() (sample, error) { return load(r.duration) })
}

// read measures a load, logs the result, and profiles the members if that is asked for.
func (r rig) read(ctx context.Context, name string, load func() (sample, error)) (m reading, err error) {
	err = r.profiled(ctx, name, func() error {
		before, beforeErr := usage(r.cluster)
		s, err := load()
		after, afterErr := usage(r.cluster)
		m = reading{s, after.CPU - before.CPU}
		return errors.Join(beforeErr, err, afterErr)
	})
	if err != nil {
		return m, fmt.Errorf("%s: %w", name, err)
	}
	r.logf(name, "%6.0f/s  p50 %6.2f ms  p99 %6.2f ms  CPU %4.0f us", m.rate(), m.ms(0.5), m.ms(0.99), m.cpuMicros())
	return m, nil
}

// revision returns the store's present revision.
func revision(ctx context.Context, client *clientv3.Client) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reply, err := client.Get(ctx, key(0), clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return reply.Header.Revision, nil
}

// compactAll drops all history, and returns the revision that is left.
func compactAll(ctx context.Context, client *clientv3.Client, options ...clientv3.CompactOption) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	rev, err := revision(ctx, client)
	if err == nil {
		_, err = client.Compact(ctx, rev, options...)
	}
	return rev, err
}
