package compat

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/testing/testcluster"
)

var rounds = flag.Int("rounds", 1, "how many times the tests of mixed faults go through every one")

func needSynod(t *testing.T) {
	if subject.Name != "synod" {
		t.Skip("this test knows Synod's files or its peer protocol")
	}
}

// A target is a member to harm, and the rest of its cluster.
type target struct {
	*testcluster.Member
	others  []*testcluster.Member
	network *testcluster.Network
	how     testcluster.Cut
}

// An injury leaves the other members able to go on.
type injury struct {
	name    string
	deposes bool // a leader cannot keep its place through it
	inflict func(target) error
}

var injuries = []injury{
	{"SIGKILL", true, func(v target) error { v.Kill(); return nil }},
	{"SIGSTOP", true, func(v target) error { return v.Pause() }},
	{"full partition", true, func(v target) error { v.network.Separate(v.how, v.Member, v.others...); return nil }},
	{"partial partition", false, func(v target) error { v.network.Separate(v.how, v.Member, v.others[0]); return nil }},
	{"nothing gets out", true, func(v target) error {
		for _, other := range v.others {
			v.network.Cut(v.how, v.Member, other)
		}
		return nil
	}},
	{"nothing gets in", true, func(v target) error {
		for _, other := range v.others {
			v.network.Cut(v.how, other, v.Member)
		}
		return nil
	}},
}

// A nemesis harms a cluster under load. Its seed decides what it does, though
// not how the processes interleave.
type nemesis struct {
	t       *testing.T
	cluster *testcluster.Cluster
	advance func(writes int64) // waits until so many more have been acknowledged
	random  *rand.Rand
}

// strike inflicts an injury, wants the cluster to work through it, and heals it.
func (n nemesis) strike(injury injury, atLeader bool) {
	t, c := n.t, n.cluster
	leader, term := reign(t, c)
	v := target{Member: leader, network: c.Network, how: testcluster.Stall}
	if !atLeader {
		v.Member = c.Others(leader)[n.random.IntN(len(c.Members)-1)]
	}
	if n.random.IntN(2) == 0 {
		v.how = testcluster.Reset
	}
	v.others = c.Others(v.Member)
	n.random.Shuffle(len(v.others), func(i, j int) { v.others[i], v.others[j] = v.others[j], v.others[i] })

	t.Logf("%s, term %d, %s leads: %s at %s (a cut would %s)", time.Now().Format(time.StampMilli), term, leader.Name, injury.name, v.Name, v.how)
	must(t, injury.inflict(v))
	killed := !v.Running()
	n.advance(30 + n.random.Int64N(90))
	if atLeader && injury.deposes && termOf(t, v.others[0]) == term {
		t.Fatal("writes went on with no election, so the fault did not bite")
	}
	for _, m := range c.Members {
		if !m.Running() && (m != v.Member || !killed) {
			t.Fatalf("%s ended by itself: %v", m.Name, m.Wait(t.Context()))
		}
	}
	c.Network.Heal()
	if !killed {
		must(t, v.Resume())
	}
	must(t, c.Restart(bounded(t)))
	n.advance(1 + n.random.Int64N(20))
}

// leaveBehind cuts a follower off until the log that it lacks has been released.
// Snapshots grow rarer as the store grows, so this is not left to chance.
func (n nemesis) leaveBehind() {
	t, c := n.t, n.cluster
	behind := c.Others(leaderOf(t, c))[0]
	c.Network.Separate(testcluster.Reset, behind, c.Others(behind)...)
	for _, m := range c.Others(behind) {
		eventually(t, m.Name+" has released its log", func() bool { return timesLogged(t, snapshotTaken, m) >= 3 })
	}
	c.Network.Heal()
	must(t, behind.Ready(bounded(t)))
}

// reign returns a leader and a term in which it led. An election may come between
// any two calls, so both facts are taken from one reply.
func reign(t *testing.T, c *testcluster.Cluster) (leader *testcluster.Member, term uint64) {
	t.Helper()
	eventually(t, "a leader stays", func() bool {
		leader = leaderOf(t, c)
		status, err := leader.Status(bounded(t))
		must(t, err)
		term = status.RaftTerm
		return status.Leader == status.Header.MemberId
	})
	return leader, term
}

func termOf(t *testing.T, m *testcluster.Member) uint64 {
	t.Helper()
	status, err := m.Status(bounded(t))
	must(t, err)
	return status.RaftTerm
}

// The simulator cannot see the goroutines, sockets and files under the replica.
// Here they run under the race detector, whose reports start looks for.
func TestMixedFaults(t *testing.T) {
	needSynod(t)
	racing, err := testcluster.Synod(t.TempDir(), "-race")
	must(t, err)
	c := start(t, testcluster.Config{System: racing, Size: 3, Proxied: true, Flags: []string{"--snapshot-after=4KiB"}})
	var observers []*observer
	for _, m := range c.Members {
		observers = append(observers, startObserver(t, m))
	}
	load := startLoad(t, c)
	n := nemesis{t, c, load.advance, rand.New(rand.NewPCG(*firstSeed, 0))}
	n.leaveBehind()
	for range *rounds {
		for _, i := range n.random.Perm(2 * len(injuries)) {
			n.strike(injuries[i/2], i%2 == 0)
		}
	}
	load.check()
	checkObservers(t, load, observers)
	wantEqualContents(t, c)

	installs := timesLogged(t, snapshotInstalled, c.Members...)
	t.Logf("term %d, %d snapshots installed", termOf(t, leaderOf(t, c)), installs)
	if installs == 0 {
		t.Error("no member fell far enough behind to need a snapshot")
	}
	for _, m := range c.Members {
		must(t, m.Terminate(bounded(t)))
	}
}

func TestIsolatedLeader(t *testing.T) {
	needSynod(t)
	c := start(t, testcluster.Config{System: subject, Size: 3, Proxied: true})
	ctx, key := bounded(t), []byte("key")
	needsLeader := clientv3.WithRequireLeader(ctx)
	isolated := leaderOf(t, c)
	wantValue := func(ctx context.Context, serializable bool, want string) {
		t.Helper()
		r, err := rangeRPC(ctx, isolated.Conn, &pb.RangeRequest{Key: key, Serializable: serializable})
		if got := registerOf(r.GetKvs()...).value; err != nil || got != want {
			t.Fatalf("read %q, %v; want %q", got, err, want)
		}
	}
	wantNoLeader := func(what string, err error) {
		t.Helper()
		if !errors.Is(rpctypes.Error(err), rpctypes.ErrNoLeader) {
			t.Errorf("%s gave %v; want %v", what, err, rpctypes.ErrNoLeader)
		}
	}
	_, err := putRPC(needsLeader, isolated.Conn, &pb.PutRequest{Key: key, Value: []byte("old")})
	must(t, err)
	insistent, patient := watchBulk(needsLeader, t, isolated), watchBulk(ctx, t, isolated)

	c.Network.Separate(testcluster.Stall, isolated, c.Others(isolated)...)
	majority := c.Others(isolated)[0]
	_, err = putRPC(ctx, majority.Conn, &pb.PutRequest{Key: key, Value: []byte("new")})
	must(t, err)
	count := writeBulk(t, majority, 2*bulkValueSize)

	_, err = insistent.Recv()
	wantNoLeader("an open watch", err)
	_, err = putRPC(needsLeader, isolated.Conn, &pb.PutRequest{Key: key, Value: []byte("refused")})
	wantNoLeader("a put", err)
	_, err = rangeRPC(needsLeader, isolated.Conn, &pb.RangeRequest{Key: key})
	wantNoLeader("a read", err)
	wantValue(ctx, true, "old")
	brief, cancel := context.WithTimeout(ctx, callTimeout/10)
	defer cancel()
	if r, err := rangeRPC(brief, isolated.Conn, &pb.RangeRequest{Key: key}); err == nil {
		t.Errorf("a linearizable read was answered with %v", r)
	}

	c.Network.Heal()
	wantValue(ctx, false, "new")
	wantValue(needsLeader, true, "new")
	wantBulkEvents(t, patient, count)
}
