package etcdapi

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/testing/testkit"
)

func pairs(kvs ...*mvccpb.KeyValue) (out []string) {
	for _, kv := range kvs {
		out = append(out, fmt.Sprintf("%s=%s@%d", kv.Key, kv.Value, kv.ModRevision))
	}
	return out
}

func second[T any](_ T, err error) error { return err }

func TestEveryMemberReadsWhatAnyWrote(t *testing.T) {
	ctx, members := start(t, 3, Config{})
	for i, writer := range members {
		put := testkit.Value(writer.Put(ctx, "k", fmt.Sprint(i)))
		for _, reader := range members {
			got, now := testkit.Value(reader.Get(ctx, "k")), reader.node.Status()
			testkit.Same(t, "value", pairs(got.Kvs...), fmt.Sprintf("[k=%d@%d]", i, put.Header.Revision))
			testkit.Same(t, "header", []any{got.Header.ClusterId, got.Header.MemberId, got.Header.Revision, got.Header.RaftTerm > 0},
				[]any{now.ClusterID, now.Self.ID, i + 2, true})
		}
	}
	listed := map[uint64][]string{}
	testkit.Eventually(t, "every member's client URL", func() bool {
		for _, m := range testkit.Value(members[0].MemberList(ctx)).Members {
			if len(m.ClientURLs) > 0 {
				listed[m.ID] = m.ClientURLs
			}
		}
		return len(listed) == 3
	})
	for _, m := range members {
		testkit.Same(t, "client URLs", listed[m.node.Status().Self.ID], m.Endpoints())
	}
	testkit.Eventually(t, "a listed leader", func() bool {
		got := testkit.Value(members[0].Status(ctx, members[0].Endpoints()[0]))
		testkit.Same(t, "version", got.Version, "3.7.4")
		return listed[got.Leader] != nil
	})
}

func TestKV(t *testing.T) {
	ctx, m := startOne(t, Config{})
	testkit.Value(m.Put(ctx, "a", "3"))
	testkit.Value(m.Put(ctx, "b", "1"))
	testkit.Same(t, "prev_kv", pairs(testkit.Value(m.Put(ctx, "a", "2", clientv3.WithPrevKV())).PrevKv), "[a=3@2]")
	byValue := clientv3.WithSort(clientv3.SortByValue, clientv3.SortAscend)
	testkit.Same(t, "sorted", pairs(testkit.Value(m.Get(ctx, "", clientv3.WithPrefix(), byValue)).Kvs...), "[b=1@3 a=2@4]")
	testkit.Same(t, "old", pairs(testkit.Value(m.Get(ctx, "a", clientv3.WithRev(3), clientv3.WithSerializable())).Kvs...), "[a=3@2]")

	nested := clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.Version("c"), "!=", 0)}, nil,
		[]clientv3.Op{clientv3.OpDelete("b", clientv3.WithPrevKV()), clientv3.OpGet("a", clientv3.WithFromKey())})
	txn := testkit.Value(m.Txn(ctx).If(clientv3.Compare(clientv3.Value("a"), "=", "2")).Then(clientv3.OpPut("c", "4"), nested).Commit())
	inner := txn.Responses[1].GetResponseTxn()
	testkit.Same(t, "txn", []any{txn.Succeeded, txn.Header.Revision, inner.Succeeded}, "[true 5 false]")
	testkit.Same(t, "deleted", pairs(inner.Responses[0].GetResponseDeleteRange().PrevKvs...), "[b=1@3]")
	testkit.Same(t, "read", pairs(inner.Responses[1].GetResponseRange().Kvs...), "[a=2@4 c=4@5]")

	slot := m.node.Status().Decided
	for range 3 {
		txn = testkit.Value(m.Txn(ctx).If(clientv3.Compare(clientv3.Value("b"), "!=", "x")).Else(clientv3.OpGet("c")).Commit())
	}
	testkit.Same(t, "read-only txn", pairs(txn.Responses[0].GetResponseRange().Kvs...), "[c=4@5]")
	if m.node.Status().Decided > slot+1 { // the status may have been a slot behind
		t.Fatal("a read-only transaction was written to the log")
	}

	testkit.Value(m.Compact(ctx, 4))
	testkit.Same(t, "compacted", second(m.Get(ctx, "a", clientv3.WithRev(3))), rpctypes.ErrCompacted)
	testkit.Same(t, "future", second(m.Get(ctx, "a", clientv3.WithRev(6), clientv3.WithPrefix())), rpctypes.ErrFutureRev)
	testkit.Same(t, "deleted", testkit.Value(m.Delete(ctx, "", clientv3.WithPrefix())).Deleted, 2)
}

func TestBadRequestsGetEtcdsErrors(t *testing.T) {
	ctx, m := startOne(t, Config{})
	type ops = []clientv3.Op
	put, nest := clientv3.OpPut("k", ""), func(then, other ops) clientv3.Op { return clientv3.OpTxn(nil, then, other) }
	deep := func(n int) clientv3.Op {
		op := nest(nil, nil)
		for range n {
			op = nest(ops{op}, nil)
		}
		return op
	}
	del := func(from, to string) clientv3.Op { return clientv3.OpDelete(from, clientv3.WithRange(to)) }
	for name, c := range map[string]struct {
		op   clientv3.Op
		want error
	}{
		"empty key":           {clientv3.OpPut("", ""), rpctypes.ErrEmptyKey},
		"empty key inside":    {nest(nil, ops{clientv3.OpDelete("")}), rpctypes.ErrEmptyKey},
		"value and ignore":    {clientv3.OpPut("k", "v", clientv3.WithIgnoreValue()), rpctypes.ErrValueProvided},
		"lease and ignore":    {clientv3.OpPut("k", "", clientv3.WithLease(1), clientv3.WithIgnoreLease()), rpctypes.ErrLeaseProvided},
		"nothing to keep":     {clientv3.OpPut("none", "", clientv3.WithIgnoreValue()), rpctypes.ErrKeyNotFound},
		"unknown lease":       {clientv3.OpPut("k", "", clientv3.WithLease(1)), rpctypes.ErrLeaseNotFound},
		"large":               {clientv3.OpPut("k", strings.Repeat("x", DefaultMaxRequestBytes-100)), nil},
		"too large":           {clientv3.OpPut("k", strings.Repeat("x", DefaultMaxRequestBytes)), rpctypes.ErrRequestTooLarge},
		"deep":                {deep(DefaultMaxTxnOps), nil},
		"too deep":            {deep(DefaultMaxTxnOps + 1), rpctypes.ErrTooManyOps},
		"put twice":           {nest(ops{put, nest(nil, ops{put})}, nil), rpctypes.ErrDuplicateKey},
		"put in each branch":  {nest(ops{nest(ops{put}, ops{put})}, ops{put}), nil},
		"put and delete":      {nest(ops{put, clientv3.OpDelete("k")}, nil), rpctypes.ErrDuplicateKey},
		"put in wider delete": {nest(ops{del("a", "z"), nest(ops{del("b", "c")}, nil), put}, nil), rpctypes.ErrDuplicateKey},
		"put between deletes": {nest(ops{del("a", "k"), del("l", "z"), put}, nil), nil},
	} {
		testkit.Same(t, name, second(m.Do(ctx, c.op)), c.want)
	}
	raw := m.rawKV()
	testkit.Same(t, "sort", second(raw.Range(ctx, &pb.RangeRequest{Key: []byte("k"), SortOrder: 9})), rpctypes.ErrGRPCInvalidSortOption)
	testkit.Same(t, "empty op", second(raw.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{{}}})), rpctypes.ErrGRPCKeyNotFound)
	testkit.Same(t, "what is not offered", status.Code(second(m.Downgrade(ctx, clientv3.DowngradeValidate, "3.6"))), codes.Unimplemented)
}

func TestPagesAndStreamsKeepTheirRevisionAndCount(t *testing.T) {
	ctx, m := startOne(t, Config{})
	const keys = 100
	var puts []clientv3.Op
	for i := range keys {
		puts = append(puts, clientv3.OpPut(fmt.Sprintf("p/%03d", i), ""))
	}
	rev := testkit.Value(m.Txn(ctx).Then(puts...).Commit()).Header.Revision
	for from, seen := "p/", 0; seen < keys; seen += 20 {
		page := testkit.Value(m.Get(ctx, from, clientv3.WithRange("p0"), clientv3.WithLimit(20), clientv3.WithRev(rev)))
		testkit.Same(t, "page", []any{string(page.Kvs[0].Key), len(page.Kvs), page.Count, page.More},
			[]any{fmt.Sprintf("p/%03d", seen), 20, keys - seen, seen+20 < keys})
		from = string(page.Kvs[19].Key) + "\x00"
		testkit.Value(m.Delete(ctx, fmt.Sprintf("p/%03d", keys-1-seen)))
	}
	for limit, want := range map[int64]string{0: "[10 20 40 30] 100 false", 35: "[10 20 5] 100 true", 3: "[3] 100 true"} {
		stream := testkit.Value(m.rawKV().RangeStream(ctx, &pb.RangeRequest{Key: []byte("p/"), RangeEnd: []byte("p0"), Revision: rev, Limit: limit}))
		var sizes []int
		var last *pb.RangeResponse
		for chunk, err := stream.Recv(); !errors.Is(err, io.EOF); chunk, err = stream.Recv() {
			last = testkit.Value(chunk, err).RangeResponse
			sizes = append(sizes, len(last.Kvs))
		}
		testkit.Same(t, "stream", fmt.Sprint(sizes, last.GetCount(), last.GetMore()), want)
		testkit.Same(t, "revision", last.GetHeader().GetRevision(), rev+5)
	}
	testkit.Value(m.Put(ctx, "p/000", "greatest"))
	stream := testkit.Value(m.rawKV().RangeStream(ctx, &pb.RangeRequest{Key: []byte("p/"), RangeEnd: []byte("p0"), SortTarget: pb.RangeRequest_VALUE}))
	sorted := testkit.Value(stream.Recv()).RangeResponse.Kvs
	testkit.Same(t, "a stream by value", []any{len(sorted), string(sorted[len(sorted)-1].Key)}, []any{keys - 5, "p/000"})
}

func TestAlarm(t *testing.T) {
	ctx, m := startOne(t, Config{})
	raise := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 7, Alarm: pb.AlarmType_NOSPACE}
	testkit.Value(pb.NewMaintenanceClient(m.ActiveConnection()).Alarm(ctx, raise))
	testkit.Same(t, "put", second(m.Put(ctx, "k", "")), rpctypes.ErrNoSpace)
	testkit.Same(t, "listed", testkit.Value(m.AlarmList(ctx)).Alarms[0].MemberID, 7)
	testkit.Same(t, "in the status", len(testkit.Value(m.Status(ctx, m.Endpoints()[0])).Errors), 1)
	testkit.Same(t, "disarmed", len(testkit.Value(m.AlarmDisarm(ctx, &clientv3.AlarmMember{})).Alarms), 1)
	testkit.Value(m.Put(ctx, "k", ""))
}
