package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	synodName   = "synod"
	paxosName   = "paxos"
	pbftName    = "pbft"
	singleName  = "single"
	etcdName    = "etcd"
	nothingName = "nothing"

	// patience bounds a start, a stop, and the wait for the last replies.
	patience = time.Minute
	// longPatience allows for going through many gigabytes.
	longPatience = 10 * time.Minute
)

// variants are the systems that are Synod's binary, and how each is run.
var variants = map[string]testcluster.Config{
	synodName:  {Size: 3},
	paxosName:  {Size: 3, Engine: "paxos"},
	pbftName:   {Size: 4, Engine: "pbft", PeerTLS: true},
	singleName: {Size: 1},
}

// systemNames lists the systems that can be run: all whose engine is in the build.
func systemNames() []string {
	return slices.DeleteFunc([]string{synodName, paxosName, pbftName, singleName, releaseName, etcdName, nothingName}, func(name string) bool {
		_, err := engines.Find(variants[name].Engine)
		return err != nil
	})
}

// clusterOf returns the cluster in which a system is compared.
func clusterOf(system testcluster.System) testcluster.Config {
	cfg := variants[system.Name]
	cfg.System, cfg.Size = system, cmp.Or(cfg.Size, 3)
	return cfg
}

func buildSystem(name, dir string) (testcluster.System, error) {
	switch name {
	case etcdName:
		return testcluster.Etcd()
	case releaseName:
		return buildRelease(dir)
	case nothingName:
		self, err := os.Executable()
		return testcluster.System{Name: name, Binary: self, Args: []string{nothingName}}, err
	}
	system, err := testcluster.Synod(dir)
	system.Name = name
	return system, err
}

// buildSystems builds into dir, and then prints what they will run on.
func buildSystems(names []string, dir string) (systems []testcluster.System, err error) {
	for _, name := range names {
		log.Printf("building %s", name)
		system, err := buildSystem(name, dir)
		if err != nil {
			return nil, err
		}
		systems = append(systems, system)
	}
	machine, err := describeMachine(dir)
	if err != nil {
		return nil, err
	}
	return systems, show(machine + "\n")
}

// inTurn returns the items in the order of a round, counted from 1.
func inTurn[T any](items []T, round int) []T {
	first := (round - 1) % max(len(items), 1)
	return slices.Concat(items[first:], items[:first])
}

// withCluster calls f with a new cluster and then removes it.
func (o *commonOptions) withCluster(ctx context.Context, cfg testcluster.Config, f func(*testcluster.Cluster) error) error {
	return inScratch(o.dir, func(dir string) error {
		cfg.Dir = dir
		starting, cancel := context.WithTimeout(ctx, patience)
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

// terminate stops the members cleanly, so that they write their profiles.
func terminate(ctx context.Context, c *testcluster.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var errs []error
	for _, m := range c.Members {
		errs = append(errs, m.Terminate(ctx))
	}
	return errors.Join(errs...)
}

// usage returns the CPU time of all members, and the memory of the largest.
func usage(c *testcluster.Cluster) (total testcluster.Usage, err error) {
	for _, m := range c.Members {
		u, err := m.Usage()
		if err != nil {
			return total, err
		}
		total.CPU += u.CPU
		total.Resident = max(total.Resident, u.Resident)
		total.PeakResident = max(total.PeakResident, u.PeakResident)
	}
	return total, nil
}

// usageAtRest is usage after the cluster has been left alone for a while.
func usageAtRest(ctx context.Context, c *testcluster.Cluster, rest time.Duration) (testcluster.Usage, error) {
	if err := sleep(ctx, rest); err != nil {
		return testcluster.Usage{}, err
	}
	return usage(c)
}

// diskUsed returns the size of the largest data directory.
func diskUsed(c *testcluster.Cluster) (most int64, err error) {
	for _, m := range c.Members {
		var bytes int64
		err := filepath.WalkDir(m.Dir, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				bytes += info.Size()
			} else if errors.Is(err, fs.ErrNotExist) {
				return nil // the member has just released it
			}
			return err
		})
		if err != nil {
			return 0, err
		}
		most = max(most, bytes)
	}
	return most, nil
}
