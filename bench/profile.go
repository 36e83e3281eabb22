package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"github.com/synod/synod/internal/testing/testcluster"
)

func (r rig) profiling() bool {
	_, ours := variants[r.system]
	return ours && r.profileDir != ""
}

// profiled calls f. If profiles are asked for, it writes one of each member over that time,
// so that none holds the loading that came before. The leader's ends in "-leader.prof".
func (r rig) profiled(ctx context.Context, name string, f func() error) error {
	if !r.profiling() {
		return f()
	}
	leader, err := r.leader(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.profileDir, 0o750); err != nil {
		return err
	}
	var done atomic.Bool
	var group errgroup.Group
	for _, m := range r.cluster.Members {
		who := m.Name
		if m == leader {
			who = "leader"
		}
		path := filepath.Join(r.profileDir, strings.Join([]string{r.system, name, r.label, who}, "-")+".prof")
		group.Go(func() error { return profileUntil(ctx, m, &done, path) })
	}
	group.Go(func() error {
		defer done.Store(true)
		return f()
	})
	return group.Wait()
}

// profileUntil joins profiles of a second each, since a member must be told the length beforehand.
func profileUntil(ctx context.Context, m *testcluster.Member, done *atomic.Bool, path string) error {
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
	var content bytes.Buffer
	if err := merged.Write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o666)
}

func profileSecond(ctx context.Context, m *testcluster.Member) (*profile.Profile, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.Endpoint+"/debug/pprof/profile?seconds=1", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %s", response.Status)
	}
	return profile.Parse(response.Body)
}
