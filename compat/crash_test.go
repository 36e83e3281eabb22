package compat

import (
	"context"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	snapshotTaken     = "took a snapshot"
	snapshotInstalled = "installed a snapshot"
)

func TestKilledUnderLoad(t *testing.T) {
	// Each fault leaves members down, to be restarted.
	type fault func(*testing.T, *testcluster.Cluster, *load)
	for _, c := range []struct {
		name  string
		size  int
		fault fault
	}{
		{"leader", 3, func(t *testing.T, c *testcluster.Cluster, l *load) {
			leaderOf(t, c).Kill()
			l.advance(300)
		}},
		{"follower", 3, func(t *testing.T, c *testcluster.Cluster, l *load) {
			c.Others(leaderOf(t, c))[0].Kill()
			l.advance(300)
		}},
		{"all at once", 3, func(_ *testing.T, c *testcluster.Cluster, _ *load) { c.KillAll() }},
		{"the only member", 1, func(_ *testing.T, c *testcluster.Cluster, _ *load) { c.KillAll() }},
		{"the majority that is ahead", 3, func(t *testing.T, c *testcluster.Cluster, l *load) {
			behind := c.Others(leaderOf(t, c))[0]
			must(t, behind.Pause())
			l.advance(300)
			for _, m := range c.Others(behind) {
				m.Kill()
			}
			must(t, behind.Resume())
		}},
	} {
		for _, kind := range subjectEngines(t) {
			if c.size == 1 && kind.MinVoters > 1 {
				continue
			}
			t.Run(c.name+"/"+kind.Name, func(t *testing.T) {
				cluster := startOn(t, kind, c.size)
				l := startLoad(t, cluster)
				for range 4 {
					l.advance(500)
					c.fault(t, cluster, l)
					must(t, cluster.Restart(bounded(t)))
				}
				l.advance(500)
				l.check()
			})
		}
	}
}

// A leader that wakes up deposed has reads waiting, and must not answer them
// from what it knew.
func TestFrozenLeaderServesNothingStale(t *testing.T) {
	c := startThree(t, frequentSnapshots()...)
	l := startLoad(t, c)
	for range 3 {
		l.advance(300)
		leader := leaderOf(t, c)
		must(t, leader.Pause())
		l.advance(300)
		var late sync.WaitGroup
		for k := range loadKeys {
			late.Go(func() { _, _ = l.record(loadCallers+1+k, leader, input{kind: opGet, key: registerKey(k)}) })
		}
		l.advance(100)
		must(t, leader.Resume())
		late.Wait()
	}
	l.check()
}

// A counter is callers that put one key, so that its version counts the puts
// that ran. They never retry, and any error fails the test.
type counter struct {
	acknowledged atomic.Int64
	stop         func()
}

var counterKey = []byte("counter")

func startCounter(t *testing.T, members []*testcluster.Member) *counter {
	running, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	c := &counter{stop: func() { cancel(); callers.Wait() }}
	t.Cleanup(c.stop)
	ctx := bounded(t)
	for i := range 32 {
		m := members[i%len(members)]
		callers.Go(func() {
			for running.Err() == nil {
				if _, err := putRPC(ctx, m.Conn, &pb.PutRequest{Key: counterKey}); err != nil {
					t.Errorf("a client of %s saw an error: %v", m.Name, err)
					return
				}
				c.acknowledged.Add(1)
			}
		})
	}
	return c
}

func (c *counter) advance(t *testing.T) {
	t.Helper()
	target := c.acknowledged.Load() + 1000
	eventually(t, "the counter advances", func() bool { return c.acknowledged.Load() >= target || t.Failed() })
}

// throughLeaderChanges removes the leader several times while clients of the
// other members write, and wants each of their puts to have run exactly once.
func throughLeaderChanges(t *testing.T, c *testcluster.Cluster, remove func(leader *testcluster.Member)) {
	var acknowledged int64
	for range 4 {
		leader := leaderOf(t, c)
		clients := startCounter(t, c.Others(leader))
		clients.advance(t)
		remove(leader)
		clients.advance(t)
		must(t, c.Restart(bounded(t)))
		clients.stop()
		acknowledged += clients.acknowledged.Load()

		r, err := rangeRPC(bounded(t), leader.Conn, &pb.RangeRequest{Key: counterKey})
		must(t, err)
		if ran := registerOf(r.Kvs...).version; ran != acknowledged {
			t.Fatalf("%d puts ran, and %d were acknowledged", ran, acknowledged)
		}
	}
}

func TestSurvivorsClientsSeeOnlyAPause(t *testing.T) {
	c := startThree(t, frequentSnapshots()...)
	throughLeaderChanges(t, c, func(leader *testcluster.Member) { leader.Kill() })
}

func TestTerminatedLeaderHandsOver(t *testing.T) {
	// Followers wait at least this long before they campaign, so a successor
	// that is known as the leader exits was appointed, not elected in its absence.
	c := startThree(t, "--election-timeout=3000", "--heartbeat-interval=100")
	throughLeaderChanges(t, c, func(leader *testcluster.Member) {
		before, err := leader.Status(bounded(t))
		must(t, err)
		must(t, leader.Terminate(bounded(t)))
		for _, m := range c.Others(leader) {
			after, err := m.Status(bounded(t))
			must(t, err)
			if after.Leader != 0 && after.Leader != before.Leader {
				return
			}
		}
		t.Fatalf("%s exited without a successor", leader.Name)
	})
}

// timesLogged counts a text in the logs of all the members' runs.
func timesLogged(t *testing.T, text string, members ...*testcluster.Member) (n int) {
	t.Helper()
	for _, m := range members {
		log, err := m.Log()
		must(t, err)
		n += strings.Count(log, text)
	}
	return n
}

// proveItVotes kills the members other than m in turn. Each time, the cluster
// can go on only with m's vote.
func proveItVotes(t *testing.T, c *testcluster.Cluster, l *load, m *testcluster.Member) {
	t.Helper()
	for _, other := range c.Others(m) {
		other.Kill()
		l.advance(300)
		must(t, c.Restart(bounded(t)))
	}
}

func TestCatchUpBySnapshot(t *testing.T) {
	c := startThree(t, frequentSnapshots()...)
	l := startLoad(t, c)
	l.advance(300)
	absent := c.Others(leaderOf(t, c))[0]
	absent.Kill()
	before := timesLogged(t, snapshotInstalled, absent)
	writeBulk(t, leaderOf(t, c), 8<<20)
	l.advance(1000)

	must(t, c.Restart(bounded(t)))
	eventually(t, "the member logs that it "+snapshotInstalled, func() bool { return timesLogged(t, snapshotInstalled, absent) > before })
	// What it installed must also be on its disk.
	absent.Kill()
	must(t, c.Restart(bounded(t)))
	proveItVotes(t, c, l, absent)
	l.check()
	wantEqualContents(t, c)
}

func TestWipedMemberComesBack(t *testing.T) {
	c := startThree(t, frequentSnapshots()...)
	l := startLoad(t, c)
	for _, wipeLeader := range []bool{false, true} {
		l.advance(1000)
		wiped := leaderOf(t, c)
		if !wipeLeader {
			wiped = c.Others(wiped)[0]
		}
		wiped.Kill()
		must(t, os.RemoveAll(wiped.Dir))
		must(t, c.Restart(bounded(t)))
		eventually(t, "the member is readmitted", func() bool { return isVoter(t, wiped) })
		proveItVotes(t, c, l, wiped)
	}
	l.check()
	wantEqualContents(t, c)
}

// isVoter reports whether m is one of three voters.
func isVoter(t *testing.T, m *testcluster.Member) bool {
	list, err := pb.NewClusterClient(m.Conn).MemberList(bounded(t), &pb.MemberListRequest{Linearizable: true})
	must(t, err)
	for _, member := range list.Members {
		if member.Name == m.Name {
			return !member.IsLearner && len(list.Members) == 3
		}
	}
	return false
}
