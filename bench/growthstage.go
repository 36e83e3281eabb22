package main

import (
	"context"
	"errors"
	"time"
)

// A stage is a cluster of one size, and the column of its results.
type stage struct {
	rig
	results results
	column  string
	rest    time.Duration
}

func (s stage) record(figure string, value float64) { s.results.add(s.column, figure, value) }

func (s stage) live() int64 { return s.keys * int64(keySize+s.valueSize) }

// recordTime notes how long it took to go through the data.
func (s stage) recordTime(name string, took time.Duration) {
	s.record(name+lengthSuffix, took.Seconds())
	s.record(name+perGBSuffix, took.Seconds()/(float64(s.live())/1e9))
	s.logf(name, "%.2f s for %.0f MB", took.Seconds(), megabytes(s.live()))
}

// watching calls f, and adds the elections held meanwhile to those of the stage.
func (s stage) watching(ctx context.Context, f func() error) error {
	held, err := s.electionsIn(ctx, f)
	if err != nil {
		return err
	}
	total := figureKey{s.column, elections}
	for _, earlier := range s.results[total] {
		held += earlier
	}
	s.results[total] = []float64{held}
	return nil
}

// fill loads the keys, lets the members rest, and weighs them.
func (s stage) fill(ctx context.Context) error {
	empty, err := usage(s.cluster)
	if err != nil {
		return err
	}
	s.logf(loadName, "%s keys", count(s.keys))
	return s.watching(ctx, func() error {
		began := time.Now()
		if err := s.createKeys(ctx); err != nil {
			return err
		}
		s.record(loadName+rateSuffix, megabytes(s.keys*int64(s.valueSize))/time.Since(began).Seconds())
		s.logf(loadName, "%.1f s", time.Since(began).Seconds())
		if err := s.awaitRest(ctx); err != nil {
			return err
		}
		return s.weigh(empty.Resident)
	})
}

// awaitRest waits out the snapshots and collections that follow work, until the
// members have been nearly idle for the length of a rest.
func (s stage) awaitRest(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longPatience)
	defer cancel()
	return await(ctx, 0, func() (bool, error) {
		before, beforeErr := usage(s.cluster)
		err := sleep(ctx, s.rest)
		after, afterErr := usage(s.cluster)
		return after.CPU-before.CPU <= s.rest/8, errors.Join(beforeErr, err, afterErr)
	})
}

func (s stage) weigh(emptyMemory int64) error {
	u, err := usage(s.cluster)
	disk, diskErr := diskUsed(s.cluster)
	snapshot, snapshotErr := snapshotBytes(s.cluster.Members[0])
	if err := errors.Join(err, diskErr, snapshotErr); err != nil {
		return err
	}
	s.record(keyCount, float64(s.keys))
	s.record(liveData, megabytes(s.live()))
	s.record(restedMemory, megabytes(u.Resident))
	s.record(memoryShare, float64(u.Resident)/float64(s.live()))
	s.record(peakShare, float64(u.PeakResident)/float64(s.live()))
	s.record(keyCost, float64(u.Resident-emptyMemory-s.live())/float64(s.keys))
	s.record(diskSize, megabytes(disk))
	s.record(snapshotSize, megabytes(snapshot))
	s.logf("memory", "%.0f MB, at the peak %.0f; %.0f MB on disk", megabytes(u.Resident), megabytes(u.PeakResident), megabytes(disk))
	return nil
}

// copy has the leader write all its data out: to its disk, and to a client.
func (s stage) copy(ctx context.Context) error {
	return s.watching(ctx, func() error {
		return s.atLeader(ctx, func(clients pool) error {
			if err := s.timeSnapshot(ctx, clients); err != nil {
				return err
			}
			w, err := s.backUp(ctx, clients[0])
			if err == nil {
				s.recordTime(backupName, w.length())
			}
			return err
		})
	})
}

// timeSnapshot puts first, as a member does not take the same snapshot twice.
func (s stage) timeSnapshot(ctx context.Context, clients pool) error {
	ctx, cancel := context.WithTimeout(ctx, longPatience)
	defer cancel()
	leader, err := s.leader(ctx)
	if err != nil {
		return err
	}
	before, _, err := s.snapshotsOf(leader)
	if err := errors.Join(err, s.put()(ctx, clients[0], 0)); err != nil {
		return err
	}
	began := time.Now()
	if _, err := clients[0].Defragment(ctx, leader.Endpoint); err != nil {
		return err
	}
	s.recordTime(snapshotName, time.Since(began))
	return await(ctx, pollInterval, func() (bool, error) { // a quick reply must not pass for a snapshot
		taken, _, err := s.snapshotsOf(leader)
		return taken > before, err
	})
}

// call measures the workloads, and drops the history that they leave.
func (s stage) call(ctx context.Context) error {
	return s.watching(ctx, func() error {
		for _, w := range growthWorkloads {
			m, err := s.run(ctx, w)
			if err != nil {
				return err
			}
			s.results.addReading(s.column, w.name, m)
		}
		return s.atLeader(ctx, func(clients pool) error {
			_, err := compactAll(ctx, clients[0])
			return err
		})
	})
}
