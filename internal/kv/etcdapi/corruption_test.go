package etcdapi

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

// A flock is a cluster whose members can be stopped, and started with other settings.
type flock struct {
	t       *testing.T
	ctx     context.Context
	peers   []synod.Peer
	dirs    []string
	members []testMember
}

func startFlock(t *testing.T, settings ...member.Maintenance) *flock {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	f := &flock{t: t, ctx: ctx, members: make([]testMember, len(settings))}
	var listeners []net.Listener
	for i := range settings {
		listeners, f.dirs = append(listeners, listen()), append(f.dirs, t.TempDir())
		f.peers = append(f.peers, synod.Peer{Name: fmt.Sprint("n", i), Addr: listeners[i].Addr().String()})
	}
	for i, u := range settings {
		f.start(i, u, listeners[i])
	}
	for _, m := range f.members {
		testkit.Same(t, "ready", m.node.Ready(ctx), nil)
	}
	return f
}

func (f *flock) start(i int, u member.Maintenance, listeners ...net.Listener) {
	cfg := synod.Config{Name: f.peers[i].Name, Dir: f.dirs[i], Peers: f.peers, Listeners: listeners, ElectionTimeout: 150 * time.Millisecond}
	f.members[i] = startMember(f.ctx, f.t, cfg, Config{}, u)
}

func (f *flock) stop(i int) {
	m := f.members[i]
	testkit.Same(f.t, "stopping", []error{m.server.Shutdown(f.ctx), m.server.Member.Shutdown(f.ctx)}, []error{nil, nil})
}

func (f *flock) leader() (i int) {
	testkit.Eventually(f.t, "a leader", func() bool {
		i = slices.IndexFunc(f.members, func(m testMember) bool { return m.node.Status().IsLeader() })
		return i >= 0
	})
	return i
}

// spoil changes one value in a member's memory, and nothing else.
func (f *flock) spoil(m testMember, value string) {
	testkit.Same(f.t, "spoiling", m.node.Read(f.ctx, func() {
		var state bytes.Buffer
		testkit.Value(m.store.Peek().WriteTo(&state))
		spoilt := bytes.Replace(state.Bytes(), []byte(value), bytes.ToUpper([]byte(value)), 1)
		testkit.Value(0, m.store.Restore(bytes.NewReader(spoilt)))
	}), nil)
}

func (f *flock) awaitAlarm(m testMember, want store.Alarm) {
	testkit.Eventually(f.t, fmt.Sprint("the alarm ", want), func() bool { return slices.Contains(m.server.Member.LocalView().Alarms(), want) })
}

func (f *flock) awaitAgreement(m testMember) {
	since := time.Now()
	testkit.Eventually(f.t, "agreement", func() bool { return m.server.Member.CorruptionCheck().AgreedAt.After(since) })
}

var often = member.Maintenance{CheckInterval: 200 * time.Millisecond}

func TestADivergedLeaderIsNamedAndReplaced(t *testing.T) {
	t.Parallel()
	f := startFlock(t, often, often, often)
	bad := f.leader()
	good := f.members[(bad+1)%3]
	rev := testkit.Value(good.Put(f.ctx, "k", "precious")).Header.Revision
	f.awaitAgreement(good)
	testkit.Same(t, "the revision agreed on", good.server.Member.CorruptionCheck().AgreedRevision, rev)
	hash := func(m testMember) uint32 { return testkit.Value(m.HashKV(f.ctx, m.Endpoints()[0], rev)).Hash }
	testkit.Same(t, "hashes", hash(f.members[bad]), hash(good))

	f.spoil(f.members[bad], "precious")
	for _, m := range f.members {
		f.awaitAlarm(m, store.Alarm{Kind: store.Corrupt, Member: f.members[bad].node.Status().Self.ID})
	}
	testkit.Same(t, "put", second(good.Put(f.ctx, "k", "")), rpctypes.ErrCorrupt)
	testkit.Same(t, "hashes are equal", hash(f.members[bad]) == hash(good), false)
	testkit.Eventually(t, "its name", func() bool {
		return slices.Equal(good.server.Member.CorruptionCheck().Differing, []string{f.peers[bad].Name})
	})

	f.stop(bad)
	f.dirs[bad] = t.TempDir()
	f.start(bad, often)
	f.awaitAgreement(good)
	testkit.Value(good.AlarmDisarm(f.ctx, &clientv3.AlarmMember{}))
	f.awaitAgreement(good)
	testkit.Value(good.Put(f.ctx, "other", ""))
	testkit.Same(t, "the value", string(testkit.Value(f.members[bad].Get(f.ctx, "k")).Kvs[0].Value), "precious")
}

func TestASilentMemberDoesNotCountAsAgreeing(t *testing.T) {
	t.Parallel()
	f := startFlock(t, often, often, often)
	m := f.members[0]
	testkit.Value(m.Put(f.ctx, "k", "precious"))
	f.stop(2)
	stopped := time.Now()
	testkit.Eventually(t, "a corruption check without n2", func() bool {
		c := m.server.Member.CorruptionCheck()
		return c.BeganAt.After(stopped) && slices.Equal(c.Silent, []string{"n2"})
	})
	testkit.Same(t, "agreed since", m.server.Member.CorruptionCheck().AgreedAt.After(stopped), false)
	testkit.Same(t, "alarms", m.server.Member.LocalView().Alarms(), []store.Alarm{})

	// The two that are left cannot tell which of them is wrong, until the third is back.
	f.spoil(f.members[1], "precious")
	f.awaitAlarm(m, store.Alarm{Kind: store.Corrupt})
	f.start(2, often)
	f.awaitAlarm(m, store.Alarm{Kind: store.Corrupt, Member: f.members[1].node.Status().Self.ID})
}

func TestACorruptionCheckAtStartFindsADivergedLearner(t *testing.T) {
	t.Parallel()
	never := member.Maintenance{CheckInterval: -1}
	f := startFlock(t, never, never)
	learner := f.members[1]
	testkit.Same(t, "demoting", f.members[0].node.ChangeMembers(f.ctx, synod.Change{Learners: f.peers[1:]}), nil)
	testkit.Value(learner.Put(f.ctx, "k", "precious"))
	f.spoil(learner, "precious")
	testkit.Same(t, "compared unasked", learner.server.Member.CorruptionCheck().BeganAt.IsZero(), true)

	f.stop(0)
	f.start(0, member.Maintenance{CheckInterval: -1, CheckAtStart: true})
	f.awaitAlarm(f.members[0], store.Alarm{Kind: store.Corrupt, Member: learner.node.Status().Self.ID})
}

func TestBusyMembersAgree(t *testing.T) {
	t.Parallel()
	u := member.Maintenance{CheckInterval: 40 * time.Millisecond, KeepFor: 50 * time.Millisecond}
	f := startFlock(t, u, u, u)
	agreed := map[int64]bool{}
	for i := 0; len(agreed) < 10 && f.ctx.Err() == nil; i++ {
		m := f.members[i%3]
		if lease, err := m.Grant(f.ctx, 2); err == nil { // an election may cost a write
			_, _ = m.Put(f.ctx, fmt.Sprint(i%7), "", clientv3.WithLease(lease.ID))
		}
		agreed[m.server.Member.CorruptionCheck().AgreedRevision] = true
		testkit.Same(t, "alarms", m.server.Member.LocalView().Alarms(), []store.Alarm{})
	}
	testkit.Same(t, "agreements", len(agreed), 10)
}
