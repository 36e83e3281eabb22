package etcdapi

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func (f *flock) awaitQuota(want int64) {
	testkit.Eventually(f.t, fmt.Sprint("a quota of ", want), func() bool {
		return !slices.ContainsFunc(f.members, func(m testMember) bool { return m.server.Member.Usage().Quota != want })
	})
}

func (f *flock) fill(m testMember) {
	for f.ctx.Err() == nil {
		if _, err := m.Put(f.ctx, "k", strings.Repeat("x", 4000)); err != nil {
			testkit.Same(f.t, "refusal", err, rpctypes.ErrNoSpace)
			return
		}
	}
}

func TestTheQuotaIsTheClusters(t *testing.T) {
	t.Parallel()
	f := startFlock(t, member.Maintenance{}, member.Maintenance{Quota: 50_000}, member.Maintenance{})
	f.awaitQuota(50_000)
	m := f.members[0]
	f.fill(m)
	for _, each := range f.members {
		testkit.Same(t, "alarm", testkit.Value(each.AlarmList(f.ctx)).Alarms[0].Alarm, pb.AlarmType_NOSPACE)
		testkit.Same(t, "grant", second(each.Grant(f.ctx, 5)), rpctypes.ErrNoSpace)
	}
	rev := testkit.Value(m.Delete(f.ctx, "k")).Header.Revision
	testkit.Value(m.Compact(f.ctx, rev))
	testkit.Value(m.Put(f.ctx, "k", ""))
	testkit.Value(m.Defragment(f.ctx, m.Endpoints()[0]))
	testkit.Same(t, "the revision once defragmented", testkit.Value(m.Get(f.ctx, "k")).Header.Revision, rev+1)

	f.fill(m)
	f.stop(2)
	f.start(2, member.Maintenance{Quota: -1})
	f.awaitQuota(0)
	testkit.Same(t, "alarms", len(testkit.Value(m.AlarmList(f.ctx)).Alarms), 0)
}

func TestCompactionOutlivesTheLeaderAndMakesRoom(t *testing.T) {
	t.Parallel()
	u := member.Maintenance{KeepFor: time.Second, Quota: 10_000}
	f := startFlock(t, u, u, u)
	f.awaitQuota(u.Quota)
	leader := f.leader()
	m := f.members[(leader+1)%3]
	f.fill(m)
	f.stop(leader)
	rev := m.server.Member.LocalView().Revision()
	testkit.Eventually(t, "the compaction", func() bool {
		v := m.server.Member.LocalView()
		return v.Compacted() == rev && !v.Raised(store.NoSpace)
	})
	testkit.Same(t, "an old read", second(m.Get(f.ctx, "k", clientv3.WithRev(1))), rpctypes.ErrCompacted)
}

func TestHashReplies(t *testing.T) {
	ctx, m := startOne(t, Config{})
	client := pb.NewMaintenanceClient(m.ActiveConnection())
	for range 3 {
		testkit.Value(m.Put(ctx, "k", ""))
	}
	testkit.Value(m.Compact(ctx, 3))
	for asked, hashed := range map[int64]int64{0: 4, 3: 3} {
		r := testkit.Value(client.HashKV(ctx, &pb.HashKVRequest{Revision: asked}))
		testkit.Same(t, "revisions", []int64{r.Header.Revision, r.CompactRevision, r.HashRevision}, []int64{4, 3, hashed})
	}
	testkit.Same(t, "too old", second(client.HashKV(ctx, &pb.HashKVRequest{Revision: 2})), rpctypes.ErrGRPCCompacted)
	testkit.Same(t, "too new", second(client.HashKV(ctx, &pb.HashKVRequest{Revision: 5})), rpctypes.ErrGRPCFutureRev)
	before := testkit.Value(client.Hash(ctx, &pb.HashRequest{})).Hash
	testkit.Value(m.Grant(ctx, 60))
	testkit.Same(t, "equal after a grant", testkit.Value(client.Hash(ctx, &pb.HashRequest{})).Hash == before, false)
	testkit.Same(t, "a cluster of one compares", m.server.Member.CorruptionCheck().Applies, false)
}

func TestRaisedLimitsOnRequests(t *testing.T) {
	ctx, m := startOne(t, Config{MaxTxnOps: 1000, MaxRequestBytes: maxMessageBytes})
	wide := func(n int) clientv3.Op {
		return clientv3.OpTxn(nil, slices.Repeat([]clientv3.Op{clientv3.OpDelete("k")}, n), nil)
	}
	nested := func(depth int) clientv3.Op {
		op := clientv3.OpDelete("k")
		for range depth {
			op = clientv3.OpTxn(nil, []clientv3.Op{op}, nil)
		}
		return op
	}
	testkit.Same(t, "wide", second(m.Do(ctx, wide(1000))), nil)
	testkit.Same(t, "too wide", second(m.Do(ctx, wide(1001))), rpctypes.ErrTooManyOps)
	testkit.Same(t, "deep", second(m.Do(ctx, nested(store.MaxDepth))), nil)
	testkit.Same(t, "too deep", second(m.Do(ctx, nested(store.MaxDepth+1))), rpctypes.ErrTooManyOps)
	testkit.Same(t, "large", second(m.Put(ctx, "k", strings.Repeat("x", maxMessageBytes-100))), nil)
	testkit.Same(t, "too large", second(m.Put(ctx, "k", strings.Repeat("x", maxMessageBytes-10))), rpctypes.ErrRequestTooLarge)
}
