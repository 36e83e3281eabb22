package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"github.com/prometheus/procfs"
	"go.etcd.io/etcd/api/v3/version"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/internal/testing/testcluster"
)

// A Site is where a benchmark keeps its data, and leaves what it makes.
type Site struct {
	Dir, ProfileDir string
	Charts          report.Charts
}

// Flags returns a set that has those of the site.
func (s *Site) Flags(name string) *plan.Flags {
	flags := plan.NewFlags(name, &s.Charts)
	flags.StringVar(&s.Dir, "dir", os.TempDir(), "keep the data under this `directory`, which should be on a real disk")
	flags.StringVar(&s.ProfileDir, "cpuprofile", "", "write CPU profiles into this `directory`")
	return flags
}

// InScratch calls f with a new directory, and then removes it.
func (s Site) InScratch(f func(dir string) error) error {
	dir, err := os.MkdirTemp(s.Dir, "synod-bench")
	if err != nil {
		return err
	}
	return errors.Join(f(dir), os.RemoveAll(dir))
}

// WithCluster calls f with a new cluster, and then removes it.
func (s Site) WithCluster(ctx context.Context, cfg testcluster.Config, f func(*testcluster.Cluster) error) error {
	return s.InScratch(func(dir string) error {
		cfg.Dir = dir
		starting, cancel := context.WithTimeout(ctx, load.Timeout)
		defer cancel()
		c, err := testcluster.Start(starting, cfg)
		if err != nil {
			return err
		}
		defer c.Close()
		if err := f(c); err != nil {
			return fmt.Errorf("%s: %w\n%s", cfg.System.Name, err, c.LogTails())
		}
		return nil
	})
}

// SaveProfile has write make the content of a file in ProfileDir.
func (s Site) SaveProfile(name string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := errors.Join(write(&content), os.MkdirAll(s.ProfileDir, 0o750)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.ProfileDir, name), content.Bytes(), 0o666)
}

// ShowMachine prints what the figures are measured on.
func (s Site) ShowMachine(ctx context.Context) error {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	cpus, cpuErr := proc.CPUInfo()
	memory, memoryErr := proc.Meminfo()
	busy, busyErr := proc.LoadAvg()
	syncs, syncErr := s.timeSyncs(ctx)
	if err := errors.Join(cpuErr, memoryErr, busyErr, syncErr); err != nil {
		return err
	}
	return report.Show(fmt.Sprintf("%d cores (%s), %.0f GB of memory, load average %.1f at the start; %s, etcd %s.\n"+
		"Appending 4 KiB and calling fsync takes %s ms (median).\n",
		runtime.NumCPU(), cpus[0].ModelName, float64(*memory.MemTotalBytes)/1e9, busy.Load1,
		runtime.Version(), version.Version, report.Number(syncs.Value(load.P50))))
}

func (s Site) timeSyncs(ctx context.Context) (load.Sample, error) {
	f, err := os.CreateTemp(s.Dir, "synod-bench")
	if err != nil {
		return load.Sample{}, err
	}
	block := make([]byte, 4096)
	syncs, err := load.Drive(ctx, 1, load.Counting(200), func(context.Context, int, int64) error {
		_, err := f.Write(block)
		return errors.Join(err, f.Sync())
	})
	return syncs, errors.Join(err, f.Close(), os.Remove(f.Name()))
}

// Build builds Synod or etcd into dir, as the system with a name. Any but Etcd is Synod.
func Build(name, dir string) (testcluster.System, error) {
	if name == Etcd {
		return testcluster.Etcd()
	}
	system, err := testcluster.Synod(dir)
	system.Name = name
	return system, err
}

// WithSystems builds some, prints what they will run on, and calls f with them.
func (s Site) WithSystems(ctx context.Context, names []string, build func(name, dir string) (testcluster.System, error), f func([]testcluster.System) error) error {
	return s.InScratch(func(dir string) (err error) {
		systems := make([]testcluster.System, len(names))
		for i, name := range names {
			log.Printf("building %s", name)
			if systems[i], err = build(name, dir); err != nil {
				return err
			}
		}
		if err := s.ShowMachine(ctx); err != nil {
			return err
		}
		return f(systems)
	})
}
