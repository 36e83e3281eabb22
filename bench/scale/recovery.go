package scale

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/testing/testcluster"
)

// tricklePause comes between the puts that show whether a cluster serves while a member recovers.
const tricklePause = 10 * time.Millisecond

// recover times a restart and, if there are others to catch up from, an empty start.
func (s *stage) recover(ctx context.Context) error {
	if len(s.Cluster.Members) == 1 {
		return s.revive(ctx, restart, s.Cluster.Members[0], false)
	}
	if err := s.reviveFollower(ctx, restart, false); err != nil {
		return err
	}
	return s.reviveFollower(ctx, catchUp, true)
}

// reviveFollower does as revive while puts trickle in at the leader.
func (s *stage) reviveFollower(ctx context.Context, name string, wipe bool) error {
	leader, err := s.Leader(ctx)
	if err != nil {
		return err
	}
	var worst time.Duration
	put := workload.Put(s.Rig)
	trickle := func(ctx context.Context, client *clientv3.Client, i int64) error {
		sent := time.Now()
		err := put(ctx, client, i)
		worst = max(worst, time.Since(sent))
		return errors.Join(err, load.Sleep(ctx, tricklePause))
	}
	err = load.WithPinnedPool([]string{leader.Endpoint}, 1, func(clients load.Pool) error {
		return s.watching(ctx, func() error {
			_, err := clients.DriveWhile(ctx, 1, trickle, func(ctx context.Context) error { return s.revive(ctx, name, s.Cluster.Others(leader)[0], wipe) })
			return err
		})
	})
	if err == nil {
		s.Results.Add(name, "the slowest put meanwhile, ms", report.Ms(worst))
	}
	return err
}

// revive kills a member, and times it from its next start until it serves every key.
func (s *stage) revive(ctx context.Context, name string, m *testcluster.Member, wipe bool) error {
	ctx, cancel := context.WithTimeout(ctx, load.LongTimeout)
	defer cancel()
	m.Kill()
	if wipe {
		if err := os.RemoveAll(m.Dir); err != nil {
			return err
		}
	}
	began := time.Now()
	if err := s.Cluster.Restart(ctx); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	took := time.Since(began)
	reply, err := pb.NewKVClient(m.Conn).Range(ctx, &pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}, CountOnly: true, Serializable: true})
	if err != nil {
		return err
	}
	if reply.Count != s.Keys {
		return fmt.Errorf("%d keys were loaded, and %s has %d after its %s", s.Keys, m.Name, reply.Count, name)
	}
	u, err := m.Usage()
	if err != nil {
		return err
	}
	s.recordTime(name, took)
	s.Results.Add(name, peakShare, float64(u.PeakResident)/float64(s.live()))
	return load.Await(ctx, load.PollInterval, load.LongTimeout, func() (bool, error) { // the next round needs it to vote again
		status, err := m.Status(ctx)
		return !status.GetIsLearner(), err
	})
}
