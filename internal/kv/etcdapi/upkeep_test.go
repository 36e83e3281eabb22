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

	"github.com/synod/synod/internal/kv/store"
)

func (f *flock) awaitQuota(want int64) {
	eventually(f.ctx, f.t, fmt.Sprint("a quota of ", want), func() bool {
		return !slices.ContainsFunc(f.members, func(m member) bool { return m.server.quota() != want })
	})
}

func (f *flock) fill(m member) {
	for f.ctx.Err() == nil {
		if _, err := m.Put(f.ctx, "k", strings.Repeat("x", 4000)); err != nil {
			same(f.t, "refusal", err, rpctypes.ErrNoSpace)
			return
		}
	}
}

func TestTheQuotaIsTheClusters(t *testing.T) {
	t.Parallel()
	f := startFlock(t, Upkeep{}, Upkeep{Quota: 50_000}, Upkeep{})
	f.awaitQuota(50_000)
	m := f.members[0]
	f.fill(m)
	for _, each := range f.members {
		same(t, "alarm", must(each.AlarmList(f.ctx)).Alarms[0].Alarm, pb.AlarmType_NOSPACE)
		same(t, "grant", second(each.Grant(f.ctx, 5)), rpctypes.ErrNoSpace)
	}
	rev := must(m.Delete(f.ctx, "k")).Header.Revision
	must(m.Compact(f.ctx, rev))
	must(m.Put(f.ctx, "k", ""))
	same(t, "defragmented at", must(m.Defragment(f.ctx, m.Endpoints()[0])).Header.Revision, rev+1)

	f.fill(m)
	f.stop(2)
	f.start(2, Upkeep{Quota: -1})
	f.awaitQuota(0)
	same(t, "alarms", len(must(m.AlarmList(f.ctx)).Alarms), 0)
}

func TestCompactionOutlivesTheLeaderAndMakesRoom(t *testing.T) {
	t.Parallel()
	u := Upkeep{KeepFor: time.Second, Quota: 10_000}
	f := startFlock(t, u, u, u)
	f.awaitQuota(u.Quota)
	leader := f.leader()
	m := f.members[(leader+1)%3]
	f.fill(m)
	f.stop(leader)
	rev := m.server.localView().Revision()
	eventually(f.ctx, t, "the compaction", func() bool {
		v := m.server.localView()
		return v.Compacted() == rev && !v.Raised(store.NoSpace)
	})
	same(t, "an old read", second(m.Get(f.ctx, "k", clientv3.WithRev(1))), rpctypes.ErrCompacted)
}

// Three members, out of step, watch a store that gains a revision each second.
func TestCompactorsKeepTheRetentionAndLittleMore(t *testing.T) {
	for _, c := range []struct {
		Upkeep
		keep, period int64 // in seconds, and so in revisions
	}{
		{Upkeep{KeepFor: 10 * time.Minute}, 600, 600},
		{Upkeep{KeepFor: 3 * time.Hour}, 10_800, 3600},
		{Upkeep{KeepRevisions: 1000}, 1000, 300},
	} {
		members := []*compactor{newCompactor(c.Upkeep), newCompactor(c.Upkeep), newCompactor(c.Upkeep)}
		compacted, compactions, step, end := int64(-1), int64(0), c.period/samplesPerPeriod, c.keep+20*c.period
		for rev := int64(1); rev <= end; rev++ {
			if i := rev % step; i < 3 {
				now := time.Unix(rev, 0)
				members[i].observe(now, rev)
				if target, ok := members[i].due(now, compacted, false); ok {
					same(t, "revisions kept", rev-target, c.keep)
					compacted, compactions = target, compactions+1
				}
			}
			if rev-compacted > c.keep+c.period+2*step {
				t.Fatalf("%+v: at revision %d, only %d is compacted", c, rev, compacted)
			}
			if rev == end/2 {
				members[0] = newCompactor(c.Upkeep) // a restart
			}
		}
		same(t, "at most one compaction in a period", compactions <= 20, true)
		same(t, "samples are bounded", int64(len(members[1].samples)) <= (c.keep+c.period)/step+1, true)
	}
}

func TestAnIdleStoreIsCompactedOnceAndAFullOneSooner(t *testing.T) {
	c, start := newCompactor(Upkeep{KeepFor: time.Hour}), time.Now()
	c.observe(start, 50)
	due := func(after time.Duration, compacted int64, full bool) string {
		c.observe(start.Add(after), 50)
		return fmt.Sprint(c.due(start.Add(after), compacted, full))
	}
	same(t, "full, within the retention", due(59*time.Minute, -1, true), "0 false")
	same(t, "full", due(time.Hour, -1, true), "50 true")
	same(t, "not full", due(time.Hour, -1, false), "50 false")
	same(t, "a period later", due(2*time.Hour, -1, false), "50 true")
	same(t, "once done", due(9*time.Hour, 50, false), "50 false")
}

func TestHashReplies(t *testing.T) {
	ctx, m := startOne(t, Config{})
	client := pb.NewMaintenanceClient(m.ActiveConnection())
	for range 3 {
		must(m.Put(ctx, "k", ""))
	}
	must(m.Compact(ctx, 3))
	for asked, hashed := range map[int64]int64{0: 4, 3: 3} {
		r := must(client.HashKV(ctx, &pb.HashKVRequest{Revision: asked}))
		same(t, "revisions", []int64{r.Header.Revision, r.CompactRevision, r.HashRevision}, []int64{4, 3, hashed})
	}
	same(t, "too old", second(client.HashKV(ctx, &pb.HashKVRequest{Revision: 2})), rpctypes.ErrGRPCCompacted)
	same(t, "too new", second(client.HashKV(ctx, &pb.HashKVRequest{Revision: 5})), rpctypes.ErrGRPCFutureRev)
	before := must(client.Hash(ctx, &pb.HashRequest{})).Hash
	must(m.Grant(ctx, 60))
	same(t, "equal after a grant", must(client.Hash(ctx, &pb.HashRequest{})).Hash == before, false)
	same(t, "a cluster of one compares", m.server.Comparison().Applies, false)
}

func TestRaisedLimitsOnRequests(t *testing.T) {
	ctx, m := startOne(t, Config{Upkeep: Upkeep{MaxTxnOps: 1000, MaxRequestBytes: MostRequestBytes}})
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
	same(t, "wide", second(m.Do(ctx, wide(1000))), nil)
	same(t, "too wide", second(m.Do(ctx, wide(1001))), rpctypes.ErrTooManyOps)
	same(t, "deep", second(m.Do(ctx, nested(store.MaxDepth))), nil)
	same(t, "too deep", second(m.Do(ctx, nested(store.MaxDepth+1))), rpctypes.ErrTooManyOps)
	same(t, "large", second(m.Put(ctx, "k", strings.Repeat("x", MostRequestBytes-100))), nil)
	same(t, "too large", second(m.Put(ctx, "k", strings.Repeat("x", MostRequestBytes-10))), rpctypes.ErrRequestTooLarge)
}
