package etcdapi

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/oncewire"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

// atEachVersion runs a test on a member that has ten keys of 100 KiB under "k".
func atEachVersion(t *testing.T, test func(context.Context, *testing.T, testMember)) {
	for v := 1; v <= 2; v++ {
		t.Run(fmt.Sprint("version ", v), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			t.Cleanup(cancel)
			l := listen()
			m := startMember(ctx, t, synod.Config{
				Name: "a", Dir: t.TempDir(), Peers: []synod.Peer{{Name: "a", Addr: l.Addr().String()}},
				Listeners: []net.Listener{l}, HoldVersion: v == 1, ElectionTimeout: 100 * time.Millisecond,
			}, Config{Limits: member.Limits{RequestTimeout: time.Minute}})
			for i := range 10 {
				testkit.Value(m.Put(ctx, fmt.Sprint("k", i), strings.Repeat("x", 100<<10)))
			}
			testkit.Eventually(t, "the version", func() bool { return m.node.Status().ClusterVersion == v })
			test(ctx, t, m)
		})
	}
}

func TestLargeRepliesAreReadFromHistory(t *testing.T) {
	atEachVersion(t, func(ctx context.Context, t *testing.T, m testMember) {
		list := clientv3.OpGet("k", clientv3.WithPrefix())
		r := testkit.Value(m.Txn(ctx).Then(
			list, clientv3.OpPut("k0", "new", clientv3.WithPrevKV()),
			clientv3.OpTxn(nil, []clientv3.Op{clientv3.OpDelete("k5", clientv3.WithRange("k8"), clientv3.WithPrevKV())}, nil),
			list, clientv3.OpGet("k", clientv3.WithPrefix(), clientv3.WithRev(4)),
		).Commit()).Responses
		before, after := r[0].GetResponseRange(), r[3].GetResponseRange()
		testkit.Same(t, "before", []any{before.Header.Revision, before.Count, len(before.Kvs[0].Value)}, []any{11, 10, 100 << 10})
		testkit.Same(t, "after", []any{after.Header.Revision, after.Count, len(after.Kvs[0].Value)}, []any{12, 7, 3})
		testkit.Same(t, "previous", []any{r[1].GetResponsePut().PrevKv.ModRevision, len(r[2].GetResponseTxn().Responses[0].GetResponseDeleteRange().PrevKvs)}, []any{2, 3})
		testkit.Same(t, "the past", len(r[4].GetResponseRange().Kvs), 3)
		testkit.Eventually(t, "the budget given back", m.budgetIdle)

		_, err := m.Txn(ctx).Then(clientv3.OpPut("k0", "never"), clientv3.OpGet("k", clientv3.WithRev(99))).Commit()
		testkit.Same(t, "a future revision", err, rpctypes.ErrFutureRev)
	})
}

// measured notes the size of the last result in the log.
type measured struct {
	calls.Member
	size *int
}

func (m measured) Propose(ctx calls.Context, id string, req store.Request) ([]byte, error) {
	answer, err := m.Member.Propose(ctx, id, req)
	*m.size = len(answer)
	return answer, err
}

// logged runs op under a tag, if there is one, and returns the bytes of its result in the log.
func logged(ctx context.Context, m testMember, tag string, op store.Op) (res store.Result, size int, err error) {
	if tag != "" {
		ctx = member.WithTag(ctx, &calls.Tag{ID: tag})
	}
	call := m.server.Call(ctx)
	call.Member = measured{call.Member, &size}
	res, err = call.Transact(op, nil)
	return res, size, memberError(err)
}

func TestARepeatGetsTheFirstReplyInEitherForm(t *testing.T) {
	op := &store.Txn{Then: []store.Op{&store.Put{Key: []byte("z")}, &store.Range{Span: store.Span{Key: []byte("k"), End: []byte("l")}}}}
	atEachVersion(t, func(ctx context.Context, t *testing.T, m testMember) {
		for _, tag := range []string{"", "tagged"} {
			res, size, err := logged(ctx, m, tag, op)
			testkit.Same(t, "keys, and few bytes in the log", []any{err, len(res.Results[1].KVs), size < 64}, []any{nil, 10, true})
		}
		for tag, form := range map[string]store.Op{"whole": op, "stripped": store.Strip(op)} {
			first, _ := store.DecodeResult(testkit.Value(m.node.ProposeOnce(ctx, tag, store.Encode(form))))
			testkit.Value(m.Put(ctx, "k0", tag))
			res, _, err := logged(ctx, m, tag, op)
			testkit.Same(t, tag, []any{err, res.Revision, res.Results[1].KVs[0].ModRevision < first.Revision}, []any{nil, first.Revision, true})
		}
		last := testkit.Value(m.Compact(ctx, testkit.Value(m.Put(ctx, "z", "")).Header.Revision)).Header.Revision
		testkit.Eventually(t, "the sweep", func() bool { return m.server.Member.LocalView().Swept(last) })
		_, _, err := logged(ctx, m, "tagged", op)
		testkit.Same(t, "after a compaction", err, oncewire.ErrResultLost)
	})
}

func TestCostlyComparesAreRefused(t *testing.T) {
	atEachVersion(t, func(ctx context.Context, t *testing.T, m testMember) {
		for i := range 20 {
			testkit.Value(m.Put(ctx, fmt.Sprint("c", i), "x"))
		}
		compare := clientv3.Compare(clientv3.Value("c").WithPrefix(), "=", "x")
		inner := clientv3.OpTxn(slices.Repeat([]clientv3.Cmp{compare}, 64), nil, nil)
		_, err := m.Txn(ctx).Then(append(slices.Repeat([]clientv3.Op{inner}, 63), clientv3.OpPut("z", ""))...).Commit()
		testkit.Same(t, "refusal and keys", []any{status.Code(err), testkit.Value(m.Get(ctx, "z")).Count}, []any{codes.InvalidArgument, 0})
	})
}

// A restart would otherwise copy gigabytes for a few kilobytes of log.
func TestCopiedValuesBringASnapshotForward(t *testing.T) {
	ctx, m := startOne(t, Config{})
	testkit.Value(m.Put(ctx, "k", strings.Repeat("x", 1<<20)))
	for range 63 {
		testkit.Value(m.Put(ctx, "k", "", clientv3.WithIgnoreValue()))
	}
	near := m.node.Status().Applied - 2
	for range 3 {
		testkit.Value(m.Put(ctx, "k", "", clientv3.WithIgnoreValue()))
	}
	testkit.Eventually(t, "a snapshot", func() bool { return m.node.Status().SnapshotSlot >= near })
}
