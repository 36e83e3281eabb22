package rig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/internal/testing/testcluster"
)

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
