package once_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/oncewire"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/once"
)

type sender = func(context.Context, ...grpc.CallOption) error

var errBroken = status.Error(codes.Unavailable, "the connection broke")

func tagOf(ctx context.Context) (tag oncewire.Tag, ok bool) {
	md, _ := metadata.FromOutgoingContext(ctx)
	if values := md.Get(oncewire.TagKey); len(values) > 0 {
		return oncewire.Decode[oncewire.Tag]([]byte(values[0]))
	}
	return tag, false
}

func withTag(ctx context.Context, tag oncewire.Tag) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.Pairs(oncewire.TagKey, string(oncewire.Encode(tag))))
}

// loseFirstReplies lets each write succeed and loses the reply. Its later attempts
// go to retry.
func loseFirstReplies(retry meddler) meddler {
	var lost oncewire.Tag
	return func(ctx context.Context, method string, send sender) error {
		tag, tagged := tagOf(ctx)
		if tagged && tag == lost {
			return retry(ctx, method, send)
		}
		if err := send(ctx); err != nil || !tagged {
			return err
		}
		lost = tag
		return errBroken
	}
}

func pass(ctx context.Context, _ string, send sender) error { return send(ctx) }

func version(ctx context.Context, client *clientv3.Client, key string) int64 {
	if kvs := testkit.Value(client.Get(ctx, key)).Kvs; len(kvs) > 0 {
		return kvs[0].Version
	}
	return 0
}

func TestEveryKindOfWriteGetsItsFirstResult(t *testing.T) {
	t.Parallel()
	ctx, c := start(t, 3)
	retries := 0
	client := connect(t, c.endpoints, loseFirstReplies(func(ctx context.Context, _ string, send sender) error {
		retries++
		return send(ctx)
	}))

	put := testkit.Value(client.Put(ctx, "k", "v", clientv3.WithPrevKV()))
	testkit.Same(t, "put", []any{put.Header.Revision, put.PrevKv == nil}, "[2 true]")
	claim := testkit.Value(client.Txn(ctx).If(clientv3.Compare(clientv3.Version("k"), "=", 1)).Then(clientv3.OpPut("k", "w")).Commit())
	testkit.Same(t, "txn", []any{claim.Header.Revision, claim.Succeeded}, "[3 true]")
	testkit.Same(t, "deleted", testkit.Value(client.Delete(ctx, "k")).Deleted, 1)
	testkit.Value(client.Compact(ctx, 3))
	lease := testkit.Value(client.Grant(ctx, 600))
	testkit.Same(t, "leases", testkit.Value(client.Leases(ctx)).Leases, []clientv3.LeaseStatus{{ID: lease.ID}})
	testkit.Value(client.Revoke(ctx, lease.ID))
	if retries < len(oncewire.Writes) {
		t.Fatalf("only %d writes were retried", retries)
	}
}

func TestARefusalByTheStoreIsAResultToo(t *testing.T) {
	t.Parallel()
	ctx, c := start(t, 1)
	other, lost := connect(t, c.endpoints, nil), false
	client := connect(t, c.endpoints, func(attempt context.Context, _ string, send sender) error {
		err := send(attempt)
		if errors.Is(err, rpctypes.ErrGRPCKeyNotFound) && !lost {
			lost = true
			testkit.Value(other.Put(ctx, "k", "now it exists"))
			return errBroken
		}
		return err
	})
	_, err := client.Put(ctx, "k", "", clientv3.WithIgnoreValue())
	testkit.Same(t, "error and version", []any{err, version(ctx, other, "k")}, []any{rpctypes.ErrKeyNotFound, 1})
}

func TestDoubtIsNeverReportedAsRefusal(t *testing.T) {
	t.Parallel()
	ctx, c := start(t, 1)
	refuse := func(err error) meddler { return func(context.Context, string, sender) error { return err } }
	alter := func(change func(*oncewire.Tag)) meddler {
		return func(ctx context.Context, _ string, send sender) error {
			tag, _ := tagOf(ctx)
			change(&tag)
			return send(withTag(ctx, tag))
		}
	}
	for name, retry := range map[string]meddler{
		"a member that may not write": refuse(rpctypes.ErrGRPCPermissionDenied),
		"a member with lower limits":  refuse(rpctypes.ErrGRPCRequestTooLarge),
		"a server that knows no tags": refuse(status.Error(codes.Unimplemented, "unknown service")),
		"another cluster":             alter(func(tag *oncewire.Tag) { tag.Cluster++ }),
		"a ticket that has run out":   alter(func(tag *oncewire.Tag) { tag.Issued -= 2 * synod.RequestIDLifetime }),
	} {
		client := connect(t, c.endpoints, loseFirstReplies(retry))
		_, err := client.Put(ctx, name, "")
		testkit.Same(t, name, []any{errors.Is(err, once.ErrOutcomeUnknown), version(ctx, client, name)}, "[true 1]")

		// etcd's client would itself repeat a grant, on some errors.
		before := len(testkit.Value(client.Leases(ctx)).Leases)
		_, err = client.Grant(ctx, 600)
		testkit.Same(t, name, []any{errors.Is(err, once.ErrOutcomeUnknown), len(testkit.Value(client.Leases(ctx)).Leases) - before}, "[true 1]")
	}
}

func TestALateCopyDoesNotRun(t *testing.T) {
	t.Parallel()
	ctx, c := start(t, 1)
	var late func() error
	client := connect(t, c.endpoints, func(attempt context.Context, _ string, send sender) error {
		if tag, ok := tagOf(attempt); ok && late == nil {
			late = func() error { return send(withTag(ctx, tag)) }
		}
		return send(attempt)
	})
	testkit.Value(client.Put(ctx, "k", "first"))
	testkit.Value(client.Put(ctx, "k", "second"))
	testkit.Same(t, "the copy, and the version", []any{late(), version(ctx, client, "k")}, []any{oncewire.ErrTagVoid, 2})
}

func TestAClientMovesToAnotherCluster(t *testing.T) {
	t.Parallel()
	ctx, old := start(t, 1)
	_, restored := start(t, 1)
	client := connect(t, old.endpoints, nil)
	first := testkit.Value(client.Put(ctx, "k", "v")).Header.ClusterId
	client.SetEndpoints(restored.endpoints...)
	for reached := first; reached == first; {
		reached = testkit.Value(client.Get(ctx, "k")).Header.ClusterId
	}
	testkit.Same(t, "revision", testkit.Value(client.Put(ctx, "k", "v")).Header.Revision, 2)
}

func TestWritesFollowTheLeader(t *testing.T) {
	t.Parallel()
	ctx, c := start(t, 3)
	client := connect(t, c.endpoints, nil)
	for _, node := range c.nodes {
		// Round robin would never give a run as long as this.
		for run := 0; run < 10; run++ {
			if self := node.Status().Self; !node.Status().IsLeader() {
				testkit.Value(0, node.TransferLeadership(ctx, self.Name))
			}
			if testkit.Value(client.Put(ctx, "k", "v")).Header.MemberId != node.Status().Self.ID {
				run = -1
			}
		}
	}
	readers := map[uint64]bool{}
	for len(readers) < len(c.nodes) {
		readers[testkit.Value(client.Get(ctx, "k")).Header.MemberId] = true
	}
}

func TestNoHintLeadsBeyondTheEndpoints(t *testing.T) {
	t.Parallel()
	ctx, c := start(t, 3)
	i := slices.IndexFunc(c.nodes, func(n *synod.Node) bool { return !n.Status().IsLeader() })
	client := connect(t, c.endpoints[i:i+1], nil)
	for range 10 {
		testkit.Same(t, "member", testkit.Value(client.Put(ctx, "k", "v")).Header.MemberId, c.nodes[i].Status().Self.ID)
	}
}

func TestARetryGetsALargeReplyUntilItIsCompacted(t *testing.T) {
	t.Parallel()
	ctx, c := start(t, 3)
	client := connect(t, c.endpoints, nil)
	testkit.Value(client.Put(ctx, "large", strings.Repeat("x", 1<<20)))
	ops := append(slices.Repeat([]clientv3.Op{clientv3.OpGet("large")}, 49), clientv3.OpPut("k", "v"))
	r := testkit.Value(connect(t, c.endpoints, loseFirstReplies(pass)).Txn(ctx).Then(ops...).Commit())
	testkit.Same(t, "the value, and the version", []any{len(r.Responses[48].GetResponseRange().Kvs[0].Value), version(ctx, client, "k")}, []any{1 << 20, 1})

	compacted := false
	_, err := connect(t, c.endpoints, func(attempt context.Context, method string, send func(context.Context, ...grpc.CallOption) error) error {
		if compacted || !strings.HasSuffix(method, "/Txn") {
			return send(attempt)
		}
		testkit.Value(0, send(context.WithoutCancel(attempt)))
		revision := testkit.Value(client.Put(ctx, "large", "")).Header.Revision
		testkit.Value(client.Compact(ctx, revision))
		for i, node := range c.nodes {
			for swept := false; !swept; time.Sleep(5 * time.Millisecond) {
				testkit.Value(0, node.Read(ctx, func() { swept = c.stores[i].Peek().Swept(revision) }))
			}
		}
		compacted = true
		return status.Error(codes.Unavailable, "the reply was lost")
	}).Txn(ctx).Then(ops...).Commit()
	testkit.Same(t, "lost, and the version", []any{errors.Is(err, once.ErrResultLost), version(ctx, client, "k")}, "[true 2]")
}

func TestCallsEnd(t *testing.T) {
	t.Parallel()
	ctx, c := start(t, 1)
	client := connect(t, c.endpoints, nil)
	_, err := client.Put(ctx, "", "v")
	testkit.Same(t, "an empty key", err, rpctypes.ErrEmptyKey)
	_, err = client.Put(ctx, "k", strings.Repeat("x", 3<<20))
	testkit.Same(t, "too large to send", status.Code(err), codes.ResourceExhausted)
	for _, tag := range [][]string{nil, {oncewire.TagKey, "short"}} {
		err = client.ActiveConnection().Invoke(metadata.AppendToOutgoingContext(ctx, tag...), "/synod.Once/Put", &pb.PutRequest{Key: []byte("k")}, &pb.PutResponse{})
		testkit.Same(t, fmt.Sprint("the tag ", tag), status.Code(err), codes.InvalidArgument)
	}

	leaderless := connect(t, c.endpoints, func(context.Context, string, sender) error { return rpctypes.ErrGRPCNoLeader })
	_, err = leaderless.Put(clientv3.WithRequireLeader(ctx), "k", "v")
	testkit.Same(t, "requiring a leader", err, rpctypes.ErrNoLeader)
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	_, err = leaderless.Put(brief, "k", "v")
	testkit.Same(t, "waiting for a leader", err, context.DeadlineExceeded)

	conn := client.ActiveConnection()
	_ = client.Close()
	_, err = pb.NewKVClient(conn).Put(ctx, &pb.PutRequest{Key: []byte("k")})
	testkit.Same(t, "after Close", []any{status.Code(err), ctx.Err()}, []any{codes.Canceled, nil})
}

// A tagless server times out on each put, as etcd may after it has run one.
type tagless struct {
	pb.UnimplementedKVServer
	puts atomic.Int64
}

func (s *tagless) Put(context.Context, *pb.PutRequest) (*pb.PutResponse, error) {
	s.puts.Add(1)
	return nil, rpctypes.ErrGRPCTimeout
}

func TestAServerThatKnowsNoTagsGetsNoRetry(t *testing.T) {
	t.Parallel()
	server, kv, l := grpc.NewServer(), &tagless{}, listen()
	pb.RegisterKVServer(server, kv)
	go func() { _ = server.Serve(l) }()
	defer server.Stop()
	client := connect(t, []string{l.Addr().String()}, nil)
	for i := range 3 {
		_, err := client.Put(t.Context(), "k", "v")
		testkit.Same(t, "error and puts", []any{err, kv.puts.Load()}, []any{rpctypes.ErrTimeout, i + 1})
	}
}
