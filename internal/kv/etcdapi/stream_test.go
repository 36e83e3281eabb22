package etcdapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	cpb "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/testing/testkit"
)

func create(t *testing.T, stream pb.Watch_WatchClient, r *pb.WatchCreateRequest) *pb.WatchResponse {
	t.Helper()
	testkit.Same(t, "sending", stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: r}}), nil)
	return testkit.Value(stream.Recv())
}

func TestWatchIsGaplessUnderConcurrentWrites(t *testing.T) {
	ctx, members := start(t, 3, Config{})
	const each = 100
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	events := members[0].Watch(watching, "k", clientv3.WithRev(1), clientv3.WithPrevKV())
	var writers sync.WaitGroup
	defer writers.Wait()
	for _, m := range members {
		writers.Go(func() {
			for range each {
				testkit.Value(m.Put(ctx, "k", "v"))
			}
		})
	}
	for next := int64(2); next < 2+3*each; {
		resp, open := <-events
		testkit.Same(t, "open", open, true)
		for _, e := range resp.Events {
			testkit.Same(t, "revision and previous version", []int64{e.Kv.ModRevision, e.PrevKv.GetVersion()}, []int64{next, next - 2})
			next++
		}
	}
	testkit.Same(t, "progress request", members[0].RequestProgress(watching), nil)
	testkit.Same(t, "progress", (<-events).Header.Revision, 1+3*each)
	testkit.Same(t, "following with and without a watcher", []bool{members[0].server.Member.Watched(), members[1].server.Member.Watched()}, "[true false]")
	stopWatching()
	testkit.Eventually(t, "the hub at rest", func() bool { return !members[0].server.Member.Watched() })
}

func TestWatchOptions(t *testing.T) {
	ctx, m := startOne(t, Config{ProgressInterval: 20 * time.Millisecond})
	large := strings.Repeat("x", 900<<10)
	for _, key := range []string{"a", "b", "c"} {
		testkit.Value(m.Put(ctx, key, large))
	}
	testkit.Value(m.Delete(ctx, "", clientv3.WithPrefix()))
	testkit.Value(m.Compact(ctx, 3))
	stream := testkit.Value(m.rawWatch(ctx))

	got := create(t, stream, &pb.WatchCreateRequest{Key: []byte("b"), RangeEnd: []byte("a")})
	testkit.Same(t, "inverted", []any{got.WatchId, got.Created, got.Canceled, got.CancelReason}, "[-1 true true mvcc: watcher range is empty]")
	got = create(t, stream, &pb.WatchCreateRequest{Key: []byte("a"), StartRevision: 2, WatchId: 9})
	testkit.Same(t, "compacted", []any{got.WatchId, got.Created, testkit.Value(stream.Recv()).CompactRevision}, "[9 true 3]")

	create(t, stream, &pb.WatchCreateRequest{
		RangeEnd: []byte{0}, StartRevision: 3, PrevKv: true, Fragment: true, ProgressNotify: true,
		Filters: []pb.WatchCreateRequest_FilterType{pb.WatchCreateRequest_NOPUT},
	})
	testkit.Same(t, "closing the client's half", stream.CloseSend(), nil)
	for _, want := range []string{"2 true 5", "1 false 5", "0 false 5"} {
		got = testkit.Value(stream.Recv())
		testkit.Same(t, "events, fragment and revision", fmt.Sprint(len(got.Events), got.Fragment, got.Header.Revision), want)
	}
}

func TestSlowWatcherDelaysNobodyAndMissesNothing(t *testing.T) {
	ctx, m := startOne(t, Config{})
	slow := testkit.Value(m.rawWatch(ctx))
	create(t, slow, &pb.WatchCreateRequest{Key: []byte("k")})
	quick := m.Watch(ctx, "k", clientv3.WithRev(2))
	const puts = 80 // far more bytes than the windows hold
	for i := range puts {
		testkit.Value(m.Put(ctx, "k", strings.Repeat("x", 256<<10)))
		testkit.Same(t, "the quick watcher", (<-quick).Events[0].Kv.ModRevision, i+2)
	}
	for next := 2; next < 2+puts; {
		for _, e := range testkit.Value(slow.Recv()).Events {
			testkit.Same(t, "the slow watcher", e.Kv.ModRevision, next)
			next++
		}
	}
}

func TestKeepAlivesAreAnsweredInOrder(t *testing.T) {
	ctx, m := startOne(t, Config{})
	testkit.Value(m.rawLease().LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: 5, TTL: 60}))
	testkit.Same(t, "a second grant", second(m.rawLease().LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: 5})), rpctypes.ErrGRPCLeaseExist)
	stream := testkit.Value(m.rawLease().LeaseKeepAlive(ctx))
	for id := range int64(2 * maxRenewals) {
		testkit.Same(t, "sending", stream.Send(&pb.LeaseKeepAliveRequest{ID: id}), nil)
	}
	testkit.Same(t, "closing", stream.CloseSend(), nil)
	for id := range int64(2 * maxRenewals) {
		got := testkit.Value(stream.Recv())
		testkit.Same(t, "id and TTL", []int64{got.ID, got.TTL}, []int64{id, map[int64]int64{5: 60}[id]})
	}
	testkit.Same(t, "the end", second(stream.Recv()), io.EOF)
	testkit.Same(t, "listed", testkit.Value(m.Leases(ctx)).Leases, "[{5}]")
	testkit.Value(m.Revoke(ctx, 5))
	testkit.Same(t, "a second revocation", second(m.Revoke(ctx, 5)), rpctypes.ErrLeaseNotFound)
}

func TestLeaseEndsByItselfButNotEarly(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	lease := testkit.Value(m.Grant(ctx, 1))
	testkit.Value(m.Put(ctx, "k", "", clientv3.WithLease(lease.ID)))
	left := testkit.Value(m.TimeToLive(ctx, lease.ID, clientv3.WithAttachedKeys()))
	testkit.Same(t, "lease", fmt.Sprintf("%d %v %s", left.GrantedTTL, left.TTL < 2, left.Keys), "2 true [k]")
	sent := time.Now()
	testkit.Value(m.KeepAliveOnce(ctx, lease.ID))
	testkit.Same(t, "event", (<-m.Watch(ctx, "k", clientv3.WithRev(3))).Events[0].Type, "DELETE")
	if lived := time.Since(sent); lived < 2*time.Second {
		t.Fatalf("the lease ended %v after its renewal was sent", lived)
	}
	testkit.Same(t, "afterwards", testkit.Value(m.TimeToLive(ctx, lease.ID)).TTL, -1)
}

// openPlainWatch opens a stream that does not come from etcd's Go client.
func (m testMember) openPlainWatch(ctx context.Context, t *testing.T) pb.Watch_WatchClient {
	conn := testkit.Value(grpc.NewClient(strings.TrimPrefix(m.Endpoints()[0], "http://"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	t.Cleanup(func() { testkit.Same(t, "hanging up", conn.Close(), nil) })
	return testkit.Value(pb.NewWatchClient(conn).Watch(ctx))
}

func TestAClientThatResumesAfterEachHeaderGetsEveryEventOnce(t *testing.T) {
	ctx, m := startOne(t, Config{})
	const puts = 20
	for range puts {
		testkit.Value(m.Put(ctx, "k", strings.Repeat("x", member.WatchBudget/4)))
	}
	for next, at := int64(2), int64(1); next < 2+puts; {
		connected, hangUp := context.WithCancel(ctx)
		at = create(t, testkit.Value(m.rawWatch(connected)), &pb.WatchCreateRequest{Key: []byte("k"), StartRevision: at}).Header.Revision + 1
		testkit.Same(t, "where it resumes after the creation", at, next)
		got := <-m.Watch(connected, "k", clientv3.WithRev(at))
		hangUp()
		for _, e := range got.Events {
			testkit.Same(t, "an event", e.Kv.ModRevision, next)
			next++
		}
		at = got.Header.Revision + 1
		testkit.Same(t, "where it resumes after events", at, next)
	}
}

func TestAFragmentsHeaderCoversOnlyWhatItsClientShows(t *testing.T) {
	ctx, m := startOne(t, Config{})
	for _, key := range []string{"a", "b", "c"} {
		testkit.Value(m.Put(ctx, key, strings.Repeat("x", 900<<10)))
	}
	deleted := testkit.Value(m.Delete(ctx, "", clientv3.WithPrefix())).Header.Revision
	stream := m.openPlainWatch(ctx, t)
	create(t, stream, &pb.WatchCreateRequest{RangeEnd: []byte{0}, StartRevision: deleted, PrevKv: true, Fragment: true})
	for _, want := range []string{"2 true 4", "1 false 5"} {
		got := testkit.Value(stream.Recv())
		testkit.Same(t, "events, fragment and revision", fmt.Sprint(len(got.Events), got.Fragment, got.Header.Revision), want)
	}
	joined := <-m.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(deleted), clientv3.WithPrevKV(), clientv3.WithFragment())
	testkit.Same(t, "events and revision, as joined by the Go client", []any{len(joined.Events), joined.Header.Revision}, "[3 5]")
}

func TestAnObserverThatLagsMissesNoLeader(t *testing.T) {
	ctx, m := startOne(t, Config{})
	testkit.Value(m.Put(ctx, "e/1", "first"))
	var told []string
	enough := errors.New("enough")
	q := &queues{newKVService(m.server.backend)}
	err := q.observe(ctx, &cpb.LeaderRequest{Name: []byte("e")}, func(r *cpb.LeaderResponse) error {
		if told = append(told, fmt.Sprintf("%s@%d", r.Kv.Value, r.Header.Revision)); len(told) == 1 {
			for _, op := range []clientv3.Op{
				clientv3.OpPut("e/2", "second"), clientv3.OpDelete("e/1"), clientv3.OpPut("e/2", "again"), clientv3.OpDelete("e/2"),
				clientv3.OpPut("e/3", "third"), clientv3.OpDelete("e/3"), clientv3.OpPut("e/4", "last"),
			} {
				testkit.Value(m.Do(ctx, op))
			}
		}
		return map[string]error{"last": enough}[string(r.Kv.Value)]
	})
	testkit.Same(t, "the end", err, enough)
	testkit.Same(t, "leaders", told, "[first@2 second@4 again@5 third@7 last@9]")
}
