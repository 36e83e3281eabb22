package library

import (
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/internal/testing/testcluster"
)

// A committer gives a cluster commands that are numbered from 1.
type committer struct {
	cluster  cluster
	leader   int
	machines []*tally
	last     atomic.Uint64
}

// start bootstraps the cluster under dir, and waits for its leader.
func (c *committer) start(ctx context.Context, dir string) error {
	port, err := testcluster.FreePorts(nodeCount)
	if err != nil {
		return err
	}
	var nodes []node
	for i := range nodeCount {
		name := fmt.Sprint("n", i+1)
		c.machines = append(c.machines, new(tally))
		nodes = append(nodes, node{name, testcluster.Loopback(port + i), filepath.Join(dir, name), c.machines[i]})
	}
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	if err := c.cluster.start(ctx, nodes); err != nil {
		return err
	}
	return load.Await(ctx, load.PollInterval, load.Timeout, func() (bool, error) {
		c.leader = (c.leader + 1) % nodeCount
		return c.cluster.leads(c.leader), nil
	})
}

// load commits for a time, and then checks that every node has applied it all.
func (c *committer) load(ctx context.Context, callers int64, d time.Duration) (load.Sample, error) {
	s, err := load.Drive(ctx, int(callers), load.Lasting(d), func(ctx context.Context, _ int, _ int64) error {
		return c.cluster.commit(ctx, c.leader, numberedCommand(c.last.Add(1)))
	})
	if err != nil {
		return s, err
	}
	return s, checkTallies(ctx, c.machines, c.last.Load())
}
