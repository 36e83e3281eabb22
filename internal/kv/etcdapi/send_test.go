package etcdapi

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func (m testMember) budgetIdle() bool { return m.server.Replies.Conns()+m.server.Events.Conns() == 0 }

func fromPort(ctx context.Context, port int) context.Context {
	return peer.NewContext(ctx, &peer.Peer{Addr: &net.TCPAddr{Port: port}})
}

// crowd has four connections take all the room for medium replies, and returns what gives it back.
func crowd(ctx context.Context, b *member.ReplyBudget) (leave func()) {
	var taken []*member.Share
	for i := range 16 {
		taken = append(taken, testkit.Value(b.Reserve(fromPort(ctx, i%4), store.Weight{Own: maxMessageBytes})))
	}
	return func() {
		for _, share := range taken {
			share.Release()
		}
	}
}

// smallKeys is how many fillSmall puts. Their values are copied into a reply.
const smallKeys = 200

func (m testMember) fillSmall(ctx context.Context, prefix string, opts ...clientv3.OpOption) {
	for base := 0; base < smallKeys; base += 100 {
		var puts []clientv3.Op
		for i := range 100 {
			puts = append(puts, clientv3.OpPut(fmt.Sprintf("%s%0500d", prefix, base+i), strings.Repeat("x", 500), opts...))
		}
		testkit.Value(m.Txn(ctx).Then(puts...).Commit())
	}
}

// dialNarrow opens a connection whose streams take in 64 KiB that have not been asked for.
func (m testMember) dialNarrow(t *testing.T, options ...grpc.DialOption) *grpc.ClientConn {
	options = append(options, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(64<<10), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	conn := testkit.Value(grpc.NewClient(strings.TrimPrefix(m.Endpoints()[0], "http://"), options...))
	t.Cleanup(func() { testkit.Same(t, "hanging up", conn.Close(), nil) })
	return conn
}

// startUnread makes a call, and leaves its replies for the caller to read.
func startUnread(ctx context.Context, conn *grpc.ClientConn, method string, request proto.Message) grpc.ClientStream {
	stream := testkit.Value(conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method))
	_ = stream.SendMsg(request) // a failure shows in the reply
	return stream
}

func TestEveryLargeReplyWaitsForTheBudget(t *testing.T) {
	ctx, m := startOne(t, Config{Limits: member.Limits{RequestTimeout: time.Minute}})
	lease := testkit.Value(m.Grant(ctx, 600)).ID
	m.fillSmall(ctx, "k", clientv3.WithLease(lease))
	m.fillSmall(ctx, "d")
	testkit.Value(m.Put(ctx, "e/1", strings.Repeat("x", 100<<10)))
	list := &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")}
	calls := []struct {
		method         string
		request, reply proto.Message
	}{
		{pb.KV_Range_FullMethodName, list, new(pb.RangeResponse)},
		{pb.KV_RangeStream_FullMethodName, &pb.RangeRequest{Key: list.Key, RangeEnd: list.RangeEnd, SortTarget: pb.RangeRequest_MOD}, new(pb.RangeStreamResponse)},
		{pb.KV_Txn_FullMethodName, &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: list}}}}, new(pb.TxnResponse)},
		{pb.KV_DeleteRange_FullMethodName, &pb.DeleteRangeRequest{Key: []byte("d"), RangeEnd: []byte("e"), PrevKv: true}, new(pb.DeleteRangeResponse)},
		{pb.Lease_LeaseTimeToLive_FullMethodName, &pb.LeaseTimeToLiveRequest{ID: int64(lease), Keys: true}, new(pb.LeaseTimeToLiveResponse)},
		{"/" + electionService + "/Observe", &concurrencypb.LeaderRequest{Name: []byte("e")}, new(concurrencypb.LeaderResponse)},
	}
	leave, done := crowd(ctx, m.server.Replies), make(chan int, len(calls)+1)
	for _, c := range calls {
		stream := startUnread(ctx, m.dialNarrow(t), c.method, c.request)
		go func() {
			_ = stream.RecvMsg(c.reply) // a failure leaves it empty
			done <- proto.Size(c.reply)
		}()
	}
	go func() {
		r, err := http.Post(m.Endpoints()[0]+"/v3/kv/range", "application/json", strings.NewReader(`{"key": "ZS8x"}`))
		if err != nil {
			t.Error(err)
			done <- 0
			return
		}
		defer func() { _ = r.Body.Close() }()
		done <- len(testkit.Value(io.ReadAll(r.Body)))
	}()
	defer http.DefaultClient.CloseIdleConnections()
	testkit.Eventually(t, "all to wait", func() bool { return m.server.Replies.Conns() == 4+cap(done) })
	shared, few := testkit.Value(m.Get(ctx, "e/1")), testkit.Value(m.Get(ctx, "k", clientv3.WithPrefix(), clientv3.WithLimit(20)))
	testkit.Same(t, "a shared value, a short list, and large replies sent", []int{len(shared.Kvs[0].Value), len(few.Kvs), len(done)}, []int{100 << 10, 20, 0})
	leave()
	for range cap(done) {
		testkit.Same(t, "whole", <-done >= 100_000, true)
	}
	testkit.Eventually(t, "the budget given back", m.budgetIdle)
}

func TestRepliesToLargeDeletesWaitForTheBudget(t *testing.T) {
	atEachVersion(t, func(ctx context.Context, t *testing.T, m testMember) {
		m.fillSmall(ctx, "d")
		leave, done := crowd(ctx, m.server.Replies), make(chan int, 2)
		go func() {
			done <- proto.Size(testkit.Value(m.rawKV().DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte("d"), RangeEnd: []byte("e"), PrevKv: true})))
		}()
		go func() {
			r, err := http.Post(m.Endpoints()[0]+"/v3/kv/deleterange", "application/json", strings.NewReader(`{"key": "azE=", "prev_kv": true}`))
			if err != nil {
				t.Error(err)
				done <- 0
				return
			}
			defer func() { _ = r.Body.Close() }()
			done <- len(testkit.Value(io.ReadAll(r.Body)))
		}()
		defer http.DefaultClient.CloseIdleConnections()
		testkit.Eventually(t, "two waiters", func() bool { return m.server.Replies.Conns() == 4+2 })
		small := testkit.Value(m.Txn(ctx).Then(clientv3.OpPut("z", ""), clientv3.OpGet("d", clientv3.WithRange("l"), clientv3.WithKeysOnly())).Commit())
		testkit.Same(t, "keys left, and large replies sent", []any{small.Responses[1].GetResponseRange().Count, len(done)}, []any{9, 0})
		leave()
		testkit.Same(t, "both whole", min(<-done, <-done) >= 100<<10, true)
		testkit.Eventually(t, "the budget given back", m.budgetIdle)
	})
}

func TestAReplyCountsUntilItIsReadOrItsCallIsCanceled(t *testing.T) {
	ctx, m := startOne(t, Config{Limits: member.Limits{RequestTimeout: time.Minute}})
	m.fillSmall(ctx, "k")
	conn := m.dialNarrow(t)
	for _, canceled := range []bool{false, true} {
		call, cancel := context.WithCancel(ctx)
		before := m.server.meters.succeeded(pb.KV_Range_FullMethodName)
		stream := startUnread(call, conn, pb.KV_Range_FullMethodName, &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")})
		testkit.Value(stream.Header())
		testkit.Same(t, "answered, and given back", []any{m.server.meters.succeeded(pb.KV_Range_FullMethodName) - before, m.budgetIdle()}, []any{1, false})
		if canceled {
			cancel()
		} else {
			testkit.Same(t, "reading", stream.RecvMsg(new(pb.RangeResponse)), nil)
		}
		testkit.Eventually(t, "the budget given back", m.budgetIdle)
		cancel()
	}
}

func TestAStalledClientIsHungUpOnWhenItsRoomIsNeeded(t *testing.T) {
	ctx, m := startOne(t, Config{Limits: member.Limits{RequestTimeout: time.Second}})
	m.fillSmall(ctx, "k")
	conn := m.dialNarrow(t)
	stream := startUnread(ctx, conn, pb.KV_Range_FullMethodName, &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")})
	testkit.Value(stream.Header())
	defer testkit.Value(m.server.Replies.Reserve(fromPort(ctx, 1), store.Weight{Own: 1 << 30})).Release()
	testkit.Same(t, "hung up on", conn.WaitForStateChange(ctx, connectivity.Ready), true)
	testkit.Same(t, "the stalled call", status.Code(stream.RecvMsg(new(pb.RangeResponse))), codes.Unavailable)
	testkit.Same(t, "another client's", len(testkit.Value(m.Get(ctx, "k", clientv3.WithPrefix())).Kvs), smallKeys)
}

func TestALargeRevisionWaitsForRoomBehindNoList(t *testing.T) {
	ctx, m := startOne(t, Config{Limits: member.Limits{RequestTimeout: time.Minute}})
	m.fillSmall(ctx, "k")
	deleted := testkit.Value(m.Delete(ctx, "k", clientv3.WithPrefix())).Header.Revision
	defer crowd(ctx, m.server.Replies)()
	stream := testkit.Value(pb.NewWatchClient(m.dialNarrow(t)).Watch(ctx))
	request := &pb.WatchCreateRequest{Key: []byte("k"), RangeEnd: []byte("l"), StartRevision: deleted, PrevKv: true}
	create(t, stream, request)
	testkit.Eventually(t, "its share", func() bool { return m.server.Events.Conns() == 1 })
	testkit.Same(t, "events", len(testkit.Value(stream.Recv()).Events), smallKeys)
	testkit.Eventually(t, "the share given back", func() bool { return m.server.Events.Conns() == 0 })
}

func TestAWatchThatIsNotReadIsSentLittleAndLosesNothing(t *testing.T) {
	ctx, m := startOne(t, Config{})
	stream := testkit.Value(pb.NewWatchClient(m.dialNarrow(t)).Watch(ctx))
	create(t, stream, &pb.WatchCreateRequest{Key: []byte("k")})
	const puts, valueBytes = 300, 2000
	var last int64
	for range puts {
		last = testkit.Value(m.Put(ctx, "k", strings.Repeat("x", valueBytes))).Header.Revision
	}
	// The client has taken its window, and the member holds a full backlog and one more response.
	testkit.Same(t, "few events built", m.server.meters.events.Load()*valueBytes <= 64<<10+2*member.WatchBudget+valueBytes, true)
	for next := last - puts + 1; next <= last; {
		for _, e := range testkit.Value(stream.Recv()).Events {
			testkit.Same(t, "an event", e.Kv.ModRevision, next)
			next++
		}
	}
}

// A notingWriter notes whether the budget is idle as it is written to.
type notingWriter struct {
	http.ResponseWriter
	m       testMember
	counted *atomic.Int64
	end     context.CancelFunc
}

func (w notingWriter) Write(text []byte) (int, error) {
	if len(text) > 100_000 {
		w.counted.Add(int64(w.m.server.Events.Conns()))
		w.end()
	}
	return len(text), nil
}

func (notingWriter) Flush() {}

func TestEventsCountUntilTheirJSONIsWritten(t *testing.T) {
	ctx, m := startOne(t, Config{})
	testkit.Value(m.Put(ctx, "k", strings.Repeat("x", 100<<10)))
	call, end := context.WithCancel(ctx)
	w := notingWriter{httptest.NewRecorder(), m, new(atomic.Int64), end}
	m.server.gateway.call(w, httptest.NewRequestWithContext(call, http.MethodPost, watchPath, nil), strings.NewReader(`{"create_request": {"key": "aw==", "start_revision": 1}}`))
	testkit.Same(t, "shares while it was written, and none after", []any{w.counted.Load(), m.budgetIdle()}, []any{1, true})
}

func TestAReplyCountsNoLongerThanItsConnectionLasts(t *testing.T) {
	ctx, m := startOne(t, Config{Limits: member.Limits{RequestTimeout: time.Minute}})
	m.fillSmall(ctx, "k")
	link := testkit.Value(new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(m.Endpoints()[0], "http://")))
	conn := m.dialNarrow(t, grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return link, nil }))
	before := m.server.codec.sent.Load()
	testkit.Value(startUnread(ctx, conn, pb.KV_Range_FullMethodName, &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")}).Header())
	testkit.Eventually(t, "the reply queued", func() bool { return m.server.codec.sent.Load() > before })
	// By the end of this call gRPC has begun to write that reply, and will drop it without a word.
	testkit.Value(pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte("a")}))
	testkit.Must(t, link.Close()) // as the end of a process does, with no call canceled first
	testkit.Eventually(t, "the budget given back", func() bool { return m.budgetIdle() || ctx.Err() != nil })
	testkit.Must(t, ctx.Err())
}

// A queueingStream keeps what it is sent.
type queueingStream struct {
	grpc.ServerStream
	call   context.Context
	queued []*encoded
}

func (s *queueingStream) Context() context.Context { return s.call }

func (s *queueingStream) SendMsg(reply any) error {
	s.queued = append(s.queued, reply.(*encoded))
	return nil
}

// A readyCaller is for a budget that has room.
type readyCaller struct{ client member.Client }

func (c readyCaller) Client() member.Client { return c.client }
func (readyCaller) Await() error            { return nil }
func (readyCaller) Wake()                   {}

func TestAClientIsNotHungUpOnWhileItReadsAnEarlierChunk(t *testing.T) {
	var timers []func()
	limits := admission.BudgetLimits{Medium: 1, MediumPool: 8, SlowPool: 1, Overdue: time.Second, Stalled: time.Second, MaxWait: time.Hour}
	budget := admission.NewBudget(limits, new(sync.Mutex), func(d time.Duration, fn func()) func() {
		if d == time.Second {
			timers = append(timers, fn)
		}
		return func() {}
	})
	hungUp, wire := false, &queueingStream{call: t.Context()}
	passSecond := func() {
		due := timers
		timers = nil
		for _, fn := range due {
			fn()
		}
	}
	stream := &sendingStream{ServerStream: wire, backend: &backend{jsonCalls: new(jsonCalls)}}
	for range 2 {
		share := testkit.Value(budget.Reserve(readyCaller{member.Client{HangUp: func() { hungUp = true }}}, store.Weight{Own: 1}))
		testkit.Must(t, stream.SendMsg(&encoded{parts: mem.BufferSlice{mem.SliceBuffer("chunk")}, share: share}))
	}
	for range 3 {
		wire.queued[0].parts[0].ReadOnlyData()
		passSecond()
	}
	testkit.Same(t, "hung up on while it reads", hungUp, false)
	passSecond()
	testkit.Same(t, "hung up on once it has stopped", hungUp, true)
}

func TestAWatchThatIsNotReadPilesUpNoProgressNotices(t *testing.T) {
	ctx, m := startOne(t, Config{ProgressInterval: time.Millisecond})
	unread, clock := testkit.Value(pb.NewWatchClient(m.dialNarrow(t)).Watch(ctx)), testkit.Value(m.rawWatch(ctx))
	create(t, unread, &pb.WatchCreateRequest{Key: []byte("k"), ProgressNotify: true})
	stuck := testkit.Value(m.Put(ctx, "k", strings.Repeat("x", 1<<20))).Header.Revision
	testkit.Eventually(t, "a full backlog", func() bool { return m.server.meters.events.Load() == 1 })
	const intervals = 100
	create(t, clock, &pb.WatchCreateRequest{Key: []byte("quiet"), ProgressNotify: true})
	for range intervals {
		testkit.Value(clock.Recv())
	}
	later := testkit.Value(m.Put(ctx, "other", "")).Header.Revision
	stale := 0
	for r := testkit.Value(unread.Recv()); r.Header.Revision < later; r = testkit.Value(unread.Recv()) {
		if r.Header.Revision == stuck && len(r.Events) == 0 {
			stale++
		}
	}
	if stale > intervals/2 {
		t.Errorf("%d progress notices were kept for a stream that was not read", stale)
	}
}
