// Package rig runs clusters of a store as processes, and reads what a load costs them.
package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"path/filepath"
	"time"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/internal/testing/testcluster"
)

// The systems whose names matter to more than one benchmark.
const (
	Synod   = "synod"
	Etcd    = "etcd"
	Release = "release" // shows what today's code has cost or gained
	Nothing = "nothing" // answers at once, and stores nothing
)

// MaxTxnOps is both systems' default limit on the operations of a transaction.
const MaxTxnOps = 128

// Options are the flags of the benchmarks that load a store.
type Options struct {
	Site
	ValueSize, Callers int
	Keys               int64
	Duration           time.Duration
	AllowElections     bool
}

// Parse adds the options to the site's flags, and reads them. A Duration or AllowElections that is set is the default.
func (o *Options) Parse(flags *plan.Flags, args []string, mayBeZero ...string) error {
	flags.IntVar(&o.ValueSize, "value", 256, "`bytes` in a value")
	flags.IntVar(&o.Callers, "callers", 256, "concurrent callers")
	flags.Int64Var(&o.Keys, "keys", 10_000, "distinct keys")
	flags.DurationVar(&o.Duration, "duration", cmp.Or(o.Duration, 2*time.Second), "of each measurement, after a fifth as much to warm up")
	flags.BoolVar(&o.AllowElections, "allow-elections", o.AllowElections, "go on if the lead passes during a measurement")
	err := flags.Parse(args, mayBeZero...)
	if err == nil && o.Keys < MaxTxnOps {
		return fmt.Errorf("-keys must be at least %d", MaxTxnOps)
	}
	return err
}

// A Rig is a running cluster, the settings of the load to put on it, and the column for what is found.
type Rig struct {
	Options
	Cluster *testcluster.Cluster
	Results report.Column
	System  string
	User    load.User // of its clients
	Label   string    // tells this use from the system's others, in the log and in the names of profiles
}

// With calls f with a new cluster, and then removes it. Its column of the sheet is named after the system.
func (o Options) With(ctx context.Context, cfg testcluster.Config, sheet *report.Sheet, label string, f func(Rig) error) error {
	r := Rig{Options: o, Results: sheet.Column(cfg.System.Name), System: cfg.System.Name, Label: label}
	if r.profiling() {
		cfg.Flags = append(cfg.Flags, "--enable-pprof")
	}
	return o.WithCluster(ctx, cfg, func(c *testcluster.Cluster) error {
		r.Cluster = c
		return f(r)
	})
}

// WithAll is With, for clusters that run at once.
func (o Options) WithAll(ctx context.Context, cfgs []testcluster.Config, sheet *report.Sheet, label string, f func([]Rig) error) error {
	if len(cfgs) == 0 {
		return f(nil)
	}
	return o.With(ctx, cfgs[0], sheet, label, func(first Rig) error {
		return o.WithAll(ctx, cfgs[1:], sheet, label, func(rest []Rig) error { return f(append([]Rig{first}, rest...)) })
	})
}

// Logf logs the progress of a measurement.
func (r Rig) Logf(what, format string, args ...any) {
	log.Printf("%s  %-7s  %-10s  %s", r.Label, r.System, what, fmt.Sprintf(format, args...))
}

// Leader waits until the cluster has one.
func (r Rig) Leader(ctx context.Context) (*testcluster.Member, error) {
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	return r.Cluster.Leader(ctx)
}

// term returns the leader's term, which an election raises.
func (r Rig) term(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	leader, err := r.Cluster.Leader(ctx)
	if err != nil {
		return 0, err
	}
	status, err := leader.Status(ctx)
	return status.GetRaftTerm(), err
}

// ElectionsIn calls f, and returns how many elections were held meanwhile.
func (r Rig) ElectionsIn(ctx context.Context, f func() error) (float64, error) {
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

// AtLeader calls f with clients of the leader, and by default fails if the lead passes meanwhile.
func (r Rig) AtLeader(ctx context.Context, f func(load.Pool) error) error {
	return r.WithClients(ctx, false, f)
}

// WithClients is AtLeader, with clients of all members if spread is set.
func (r Rig) WithClients(ctx context.Context, spread bool, f func(load.Pool) error) error {
	leader, err := r.Leader(ctx)
	if err != nil {
		return err
	}
	endpoints := []string{leader.Endpoint}
	if spread {
		endpoints = r.Cluster.Endpoints()
	}
	if err := r.User.WithPool(endpoints, f); err != nil {
		return err
	}
	after, err := r.Leader(ctx)
	if err != nil || after == leader {
		return err
	}
	if !r.AllowElections {
		return fmt.Errorf("the lead passed from %s to %s under load; to go on regardless, use -allow-elections", leader.Name, after.Name)
	}
	r.Logf("election", "the lead passed from %s to %s", leader.Name, after.Name)
	return nil
}

// A Subject is what a measurement is of, and what a table is to show of it.
type Subject struct {
	name     string // in the log, and in the names of profiles
	title    string
	measures []string // of package load
}

// Showing returns a subject.
func Showing(name, title string, measures ...string) Subject { return Subject{name, title, measures} }

// Measure reads the processor time that a load takes, profiles the members if that is
// asked for, and logs and records the result.
func (r Rig) Measure(ctx context.Context, of Subject, drive func() (load.Sample, error)) (s load.Sample, err error) {
	err = r.profiled(ctx, of.name, func() error {
		before, beforeErr := r.Usage()
		s, err = drive()
		after, afterErr := r.Usage()
		s.CPU = after.CPU - before.CPU
		return errors.Join(beforeErr, err, afterErr)
	})
	if err != nil {
		return s, fmt.Errorf("%s: %w", of.name, err)
	}
	r.Logf(of.name, "%v  CPU %.1f s", s, s.CPU.Seconds())
	s.Record(r.Results, of.title, of.measures...)
	return s, nil
}

// WarmAndMeasure calls drive twice: briefly to warm up, and then to measure.
func (r Rig) WarmAndMeasure(ctx context.Context, of Subject, drive func(length time.Duration) (load.Sample, error)) (load.Sample, error) {
	if s, err := drive(r.Duration / 5); err != nil {
		return s, fmt.Errorf("%s, warming up: %w", of.name, err)
	}
	return r.Measure(ctx, of, func() (load.Sample, error) { return drive(r.Duration) })
}

// Usage returns the CPU time of all members, and the memory of the largest.
func (r Rig) Usage() (total testcluster.Usage, err error) {
	for _, m := range r.Cluster.Members {
		u, memberErr := m.Usage()
		total.CPU += u.CPU
		total.Resident = max(total.Resident, u.Resident)
		total.PeakResident = max(total.PeakResident, u.PeakResident)
		err = errors.Join(err, memberErr)
	}
	return total, err
}

// UsageAfter is Usage after a wait.
func (r Rig) UsageAfter(ctx context.Context, wait time.Duration) (testcluster.Usage, error) {
	waitErr := load.Sleep(ctx, wait)
	u, err := r.Usage()
	return u, errors.Join(waitErr, err)
}

// RecordPeak records the most memory that a member has had.
func (r Rig) RecordPeak(subject, measure string) error {
	u, err := r.Usage()
	if err == nil {
		r.Results.Add(subject, measure, report.MB(u.PeakResident))
	}
	return err
}

// DiskUsed returns the size of the largest data directory.
func (r Rig) DiskUsed() (most int64, err error) {
	for _, m := range r.Cluster.Members {
		var bytes int64
		err = errors.Join(err, filepath.Walk(m.Dir, func(_ string, file fs.FileInfo, err error) error {
			if errors.Is(err, fs.ErrNotExist) {
				return nil // the member has just released it
			}
			if err == nil && !file.IsDir() {
				bytes += file.Size()
			}
			return err
		}))
		most = max(most, bytes)
	}
	return most, err
}
