package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/internal/testing/testcluster"
)

func (r Rig) profiling() bool {
	return r.ProfileDir != "" && !slices.Contains([]string{Etcd, Release, Nothing}, r.System)
}

// profiled calls f. If profiles are asked for, it writes one of each member over that time,
// so that none holds the loading that came before. The leader's ends in "-leader.prof".
func (r Rig) profiled(ctx context.Context, name string, f func() error) error {
	if !r.profiling() {
		return f()
	}
	leader, err := r.Leader(ctx)
	if err != nil {
		return err
	}
	var done atomic.Bool
	var group errgroup.Group
	for _, m := range r.Cluster.Members {
		who := m.Name
		if m == leader {
			who = "leader"
		}
		file := strings.Join([]string{r.System, name, r.Label, who}, "-") + ".prof"
		group.Go(func() error { return r.profileUntil(ctx, m, &done, file) })
	}
	err = f()
	done.Store(true)
	return errors.Join(err, group.Wait())
}

// profileUntil joins profiles of a second each, since a member must be told the length beforehand.
func (r Rig) profileUntil(ctx context.Context, m *testcluster.Member, done *atomic.Bool, file string) error {
	var seconds []*profile.Profile
	for len(seconds) == 0 || !done.Load() {
		p, err := profileSecond(ctx, m)
		if err != nil {
			return fmt.Errorf("profiling %s: %w", m.Name, err)
		}
		seconds = append(seconds, p)
	}
	merged, err := profile.Merge(seconds)
	if err != nil {
		return err
	}
	return r.SaveProfile(file, merged.Write)
}

func profileSecond(ctx context.Context, m *testcluster.Member) (*profile.Profile, error) {
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	content, err := m.Get(ctx, "/debug/pprof/profile?seconds=1")
	if err != nil {
		return nil, err
	}
	return profile.ParseData(content)
}
