package scale

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/testing/testcluster"
)

// What a stage times, and the measures that have targets.
const (
	snapshot    = "snapshot"
	backup      = "backup"
	restart     = "restart after SIGKILL"
	catchUp     = "catch-up from an empty directory"
	plainMemory = "first touching memory without Synod"

	perGB       = "s per GB"
	restedShare = "times the live data"
	peakShare   = "memory at its peak, times the live data"
)

// A stage is a cluster of one size.
type stage struct {
	rig.Rig
	rest      time.Duration
	elections float64
}

func (s *stage) live() int64 { return s.Keys * int64(workload.KeySize+s.ValueSize) }

// recordTime notes how long it took to go through the data.
func (s *stage) recordTime(subject string, took time.Duration) {
	s.Results.Add(subject, "s", took.Seconds())
	s.Results.Add(subject, perGB, took.Seconds()/(float64(s.live())/1e9))
	s.Logf(subject, "%.2f s for %.0f MB", took.Seconds(), report.MB(s.live()))
}

// watching calls f, and adds the elections held meanwhile to those of the stage.
func (s *stage) watching(ctx context.Context, f func() error) error {
	held, err := s.ElectionsIn(ctx, f)
	if err == nil {
		s.elections += held
	}
	return err
}

// fill loads the keys, lets the members rest, and weighs them.
func (s *stage) fill(ctx context.Context) error {
	empty, err := s.Usage()
	if err != nil {
		return err
	}
	s.Logf("load", "%s keys", report.Number(s.Keys))
	return s.watching(ctx, func() error {
		began := time.Now()
		if err := workload.CreateKeys(ctx, s.Rig); err != nil {
			return err
		}
		s.Results.Add("keys", "", float64(s.Keys))
		s.Results.Add("keys", "live data: keys and values, MB", report.MB(s.live()))
		s.Results.Add("keys", "loaded in transactions at, MB/s", report.MB(s.Keys*int64(s.ValueSize))/time.Since(began).Seconds())
		s.Logf("load", "%.1f s", time.Since(began).Seconds())
		if err := s.awaitRest(ctx); err != nil {
			return err
		}
		return s.weigh(empty.Resident)
	})
}

// awaitRest waits out the snapshots and collections that follow work, until the
// members have been nearly idle for the length of a rest.
func (s *stage) awaitRest(ctx context.Context) error {
	return load.Await(ctx, 0, load.LongTimeout, func() (bool, error) {
		before, beforeErr := s.Usage()
		after, err := s.UsageAfter(ctx, s.rest)
		return after.CPU-before.CPU <= s.rest/8, errors.Join(beforeErr, err)
	})
}

func (s *stage) weigh(emptyMemory int64) error {
	const memory = "resident memory"
	u, err := s.Usage()
	disk, diskErr := s.DiskUsed()
	saved, savedErr := snapshotBytes(s.Cluster.Members[0])
	if err := errors.Join(err, diskErr, savedErr); err != nil {
		return err
	}
	s.Results.Add(memory, "at rest, MB", report.MB(u.Resident))
	s.Results.Add(memory, restedShare, float64(u.Resident)/float64(s.live()))
	s.Results.Add(memory, peakShare, float64(u.PeakResident)/float64(s.live()))
	s.Results.Add(memory, "cost of a key beyond its name and value, bytes", float64(u.Resident-emptyMemory-s.live())/float64(s.Keys))
	s.Results.Add("on disk", "MB", report.MB(disk))
	s.Results.Add("on disk", "the first member's snapshot, MB", report.MB(saved))
	s.Logf("memory", "%.0f MB, at the peak %.0f; %.0f MB on disk", report.MB(u.Resident), report.MB(u.PeakResident), report.MB(disk))
	return nil
}

// snapshotBytes returns the size of a member's newest snapshot, or 0 if it has none.
func snapshotBytes(m *testcluster.Member) (int64, error) {
	names, err := filepath.Glob(filepath.Join(m.Dir, "snapshot-*-0*"))
	if len(names) == 0 {
		return 0, err
	}
	info, err := os.Stat(names[len(names)-1])
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// touchPlainMemory is a recovery without Synod: it shows how the machine's own cost grows with the size.
func (s *stage) touchPlainMemory(context.Context) error {
	memory, err := syscall.Mmap(-1, 0, int(s.live()), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return err
	}
	began := time.Now()
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	s.recordTime(plainMemory, time.Since(began))
	return syscall.Munmap(memory)
}

// copy has the leader write all its data out: to its disk, and to a client.
func (s *stage) copy(ctx context.Context) error {
	return s.watching(ctx, func() error {
		return s.AtLeader(ctx, func(clients load.Pool) error {
			if err := s.timeSnapshot(ctx, clients); err != nil {
				return err
			}
			w, err := workload.BackUp(ctx, s.Rig, clients[0])
			if err == nil {
				s.recordTime(backup, w.Length())
			}
			return err
		})
	})
}

// timeSnapshot puts first, as a member does not take the same snapshot twice.
func (s *stage) timeSnapshot(ctx context.Context, clients load.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, load.LongTimeout)
	defer cancel()
	leader, err := s.Leader(ctx)
	if err != nil {
		return err
	}
	before, _, err := workload.Snapshots(s.Rig, leader)
	if err := errors.Join(err, workload.Put(s.Rig)(ctx, clients[0], 0)); err != nil {
		return err
	}
	began := time.Now()
	if _, err := clients[0].Defragment(ctx, leader.Endpoint); err != nil {
		return err
	}
	s.recordTime(snapshot, time.Since(began))
	return load.Await(ctx, load.PollInterval, load.LongTimeout, func() (bool, error) { // a quick reply must not pass for a snapshot
		taken, _, err := workload.Snapshots(s.Rig, leader)
		return taken > before, err
	})
}

// call measures the workloads, and drops the history that they leave.
func (s *stage) call(ctx context.Context) error {
	return s.watching(ctx, func() error {
		if err := workload.RunAll(ctx, s.Rig, growthCalls...); err != nil {
			return err
		}
		return s.AtLeader(ctx, func(clients load.Pool) error {
			_, err := workload.CompactAll(ctx, clients[0])
			return err
		})
	})
}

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
