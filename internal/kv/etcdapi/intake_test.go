package etcdapi

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

var gzipped = grpc.UseCompressor("gzip")

func putOf(value []byte) *pb.PutRequest { return &pb.PutRequest{Key: []byte("k"), Value: value} }

func jsonPutOf(size int) string {
	return fmt.Sprintf(`{"key":"aw==","value":%q}`, b64(strings.Repeat("v", size)))
}

func (in *intake) present() int {
	in.lock.Lock()
	defer in.lock.Unlock()
	return in.arrivals
}

func (in *intake) waiters() int { return int(in.medium.waiting.Load() + in.large.waiting.Load()) }

// occupy takes so many quarters of a room, each for a connection of its own.
func (r *room) occupy(t *testing.T, quarters int) (vacate func()) {
	var turns []*turn
	for i := range quarters {
		one := &turn{call: t.Context(), conn: fmt.Sprint("occupant ", i), granted: make(chan struct{})}
		one.share = testkit.Value(r.budget.Reserve(one, store.Weight{Own: mediumRoom}))
		turns = append(turns, one)
	}
	return func() {
		for _, one := range turns {
			one.share.Release()
		}
	}
}

// stall begins a POST, and sends no more of it. It returns a function that gives the reply, with gRPC's message.
func stall(ctx context.Context, t *testing.T, client *http.Client, url, contentType string, length int64, beginning []byte) func() string {
	rest, never := io.Pipe()
	t.Cleanup(func() { _ = never.Close() })
	req := testkit.Value(http.NewRequestWithContext(ctx, http.MethodPost, url, rest))
	req.Header.Set("Content-Type", contentType)
	req.ContentLength = length
	go func() { _, _ = never.Write(beginning) }() // it fails if the call is refused first
	reply := make(chan string, 1)
	go func() {
		resp, err := client.Do(req)
		if err != nil {
			reply <- err.Error()
			return
		}
		text, _ := io.ReadAll(resp.Body) // a refusal may reset the stream
		reply <- string(text) + resp.Header.Get("Grpc-Message")
		_ = resp.Body.Close()
	}()
	return func() string { return <-reply }
}

// stallGRPC sends only the length of a message.
func (m testMember) stallGRPC(ctx context.Context, t *testing.T, method string, size uint32) func() string {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return stall(ctx, t, &http.Client{Transport: transport}, m.Endpoints()[0]+method, "application/grpc", -1, binary.BigEndian.AppendUint32([]byte{0}, size))
}

func TestAStrangersLargeRequestIsRefusedUnread(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	ctx, refusal := g.nobody.ctx, rpctypes.ErrorDesc(anonymous)
	for _, method := range []string{pb.KV_Put_FullMethodName, pb.Auth_Authenticate_FullMethodName, pb.Watch_Watch_FullMethodName} {
		testkit.Same(t, method, g.stallGRPC(ctx, t, method, 1<<20)(), refusal)
	}
	// Had these been inflated or read, they would have been found too large.
	tooLarge := make([]byte, 2*maxMessageBytes)
	testkit.Same(t, "gzip", second(g.nobody.Put(ctx, putOf(tooLarge), gzipped)), anonymous)
	testkit.Same(t, "gzip where no user is needed", second(g.nobody.Authenticate(ctx, &pb.AuthenticateRequest{Name: string(tooLarge)}, gzipped)), anonymous)
	watch := testkit.Value(pb.NewWatchClient(g.nobody.conn).Watch(ctx, gzipped))
	testkit.Must(t, watch.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: tooLarge}}}))
	testkit.Same(t, "gzip in a stream", second(watch.Recv()), anonymous)
	padding := strings.Repeat(" ", 2*maxMessageBytes+1)
	contains(t, g.fetch(ctx, "/v3/kv/put", padding), refusal)
	socket, _ := g.upgrade(ctx, t, watchPath)
	contains(t, socket.ask(padding), refusal)

	testkit.Same(t, "root's put", second(g.root.Put(g.root.ctx, putOf(make([]byte, 1<<20)), gzipped)), nil)
	testkit.Same(t, "root's JSON", g.fetch(ctx, "/v3/kv/put", jsonPutOf(smallBytes), "Authorization", g.root.token), "200 {H}")
}

func TestLargeRequestsWaitForRoomAndSmallOnesPass(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	addr, config := m.serveTLS(ctx, t, m.server.Serve)
	h2 := offering(t, config, "h2", "http/1.1")
	config.NextProtos = []string{"h2", "http/1.1"}
	relayed, lease := pb.NewKVClient(dialGRPC(t, addr, credentials.NewTLS(config))), testkit.Value(m.Grant(ctx, 600)).ID
	overHTTP2 := func(size int) string {
		return testkit.Value(fetch(ctx, h2, "https://"+addr+"/v3/kv/put", jsonPutOf(size)))
	}
	ok := func(_ any, err error) bool { return err == nil }
	ways := map[string]func(size int) bool{
		"gRPC":    func(size int) bool { return ok(m.rawKV().Put(ctx, putOf(noise(size)))) },
		"gzip":    func(size int) bool { return ok(m.rawKV().Put(ctx, putOf(make([]byte, size)), gzipped)) },
		"relayed": func(size int) bool { return ok(relayed.Put(ctx, putOf(noise(size)))) },
		"stream": func(size int) bool {
			return create(t, testkit.Value(m.rawWatch(ctx)), &pb.WatchCreateRequest{Key: noise(size)}).Created
		},
		"HTTP/1": func(size int) bool { return m.fetch(ctx, "/v3/kv/put", jsonPutOf(size)) == "200 {H}" },
		"HTTP/2": func(size int) bool { return overHTTP2(size) == "200 {H}" },
		"WebSocket": func(size int) bool {
			socket, _ := m.upgrade(ctx, t, "/v3/kv/put")
			return socket.ask(jsonPutOf(size)) == "{H}"
		},
	}
	// Those over HTTP/2 would fill a connection's usual window.
	large := strings.Fields("gRPC gzip stream HTTP/1 WebSocket " + strings.Repeat("relayed HTTP/2 ", 9))
	rpc, json := m.server.receiver.intake, m.server.gateway.intake
	vacate := []func(){rpc.medium.occupy(t, 4), json.medium.occupy(t, 4), json.large.occupy(t, 4)}
	failures := make(chan string, len(large))
	for _, way := range large {
		go func() {
			if ways[way](500 << 10) {
				way = ""
			}
			failures <- way
		}()
	}
	testkit.Eventually(t, "all waiting", func() bool { return rpc.waiters()+json.waiters() == len(large) })
	for way, send := range ways {
		testkit.Same(t, "a small request by "+way, send(1000), true)
	}
	testkit.Same(t, "a renewal", testkit.Value(m.KeepAliveOnce(ctx, lease)).TTL, 600)
	testkit.Same(t, "large requests that have ended", len(failures), 0)
	for _, each := range vacate {
		each()
	}
	for range large {
		testkit.Same(t, "a large request that failed", <-failures, "")
	}
	testkit.Eventually(t, "all leaving", func() bool { return rpc.present()+json.present() == 0 })
}

func TestInflationWaitsForRoom(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	r, done := m.server.receiver, make(chan error, 1)
	testkit.Must(t, r.inflatingLarge.Acquire(ctx, inflationRoom))
	go func() { done <- second(m.rawKV().Put(ctx, putOf(make([]byte, 1<<20)), gzipped)) }()
	testkit.Eventually(t, "its turn", func() bool { return r.intake.present() == 1 })
	testkit.Same(t, "the revision of a small put", testkit.Value(m.rawKV().Put(ctx, putOf(nil), gzipped)).Header.Revision, 2)
	r.inflatingLarge.Release(inflationRoom)
	testkit.Must(t, <-done)
	testkit.Same(t, "the room is back", r.inflatingLarge.TryAcquire(inflationRoom), true)
}

func TestAStalledSenderIsCutOffOnceOthersWait(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{pieceTimeout: 10 * time.Millisecond})
	addr, config := m.serveTLS(ctx, t, m.server.Serve)
	testkit.Must(t, m.server.receiver.unhurried.Acquire(ctx, unhurriedBytes))
	stallJSON := func(client *http.Client, base string) func() func() string {
		return func() func() string {
			return stall(ctx, t, client, base+"/v3/kv/put", "application/json", mediumBytes, make([]byte, 2*smallBytes))
		}
	}
	for name, c := range map[string]struct {
		intake *intake
		stall  func() func() string
	}{
		"gRPC":   {m.server.receiver.intake, func() func() string { return m.stallGRPC(ctx, t, pb.KV_Put_FullMethodName, mediumBytes) }},
		"HTTP/1": {m.server.gateway.intake, stallJSON(oneShot, m.Endpoints()[0])},
		"HTTP/2": {m.server.gateway.intake, stallJSON(offering(t, config, "h2", "http/1.1"), "https://"+addr)},
	} {
		vacate, reply := c.intake.medium.occupy(t, 3), c.stall()
		testkit.Eventually(t, name+" having room", func() bool { return c.intake.medium.budget.Conns() == 4 })
		var turns []*turn
		for range mediumRoom / 4 / mediumBytes { // the last needs the stalled one's room
			turns = append(turns, testkit.Value(c.intake.reserve(ctx, "another", mediumBytes)))
		}
		contains(t, reply(), rpctypes.ErrorDesc(errSlowSender))
		for _, one := range turns {
			one.leave()
		}
		vacate()
		testkit.Eventually(t, "all leaving", func() bool { return c.intake.present() == 0 })
	}
}

func TestOneConnectionTakesAQuarterOfThePlaces(t *testing.T) {
	t.Parallel()
	in := newIntake(maxMessageBytes, pieceTimeout)
	for conn := range 5 {
		taken := 0
		for second(in.reserve(t.Context(), fmt.Sprint(conn), 1)) == nil {
			taken++
		}
		testkit.Same(t, "places", taken, []int{1024, 1024, 1024, 1024, 0}[conn])
	}
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	for _, c := range [][3]string{
		{"\x00\x00", "", "ended before its request"},
		{"\x00\x00\x00\x00\x09\x0a", "", "ended before its request"},
		{"\x00\x00\x10\x00\x00\x0a", "", "ended before its request"},
		{"\x00\xff\xff\xff\xff", "", "larger than max"},
		{"\x00\x00\x00\x00\x01\x0a", "", "unmarshalling"},
		{"\x01\x00\x00\x00\x01\x0a", "", "the format 1"},
		{"\x02\x00\x00\x00\x01\x0a", "gzip", "the format 2"},
		{"\x01\x00\x00\x00\x01\x0a", "gzip", "failed to decompress"},
	} {
		req := testkit.Value(http.NewRequestWithContext(ctx, http.MethodPost, m.Endpoints()[0]+pb.KV_Put_FullMethodName, strings.NewReader(c[0])))
		req.Header = http.Header{"Content-Type": {"application/grpc"}, "Grpc-Encoding": {c[1]}}
		resp, err := transport.RoundTrip(req)
		testkit.Must(t, err)
		testkit.Must(t, resp.Body.Close())
		contains(t, resp.Header.Get("Grpc-Message"), c[2])
	}
	testkit.Same(t, "requests that have room", m.server.receiver.intake.present(), 0)
}

func TestEachClientOfAUnixSocketIsAConnection(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	dir := testkit.Value(os.MkdirTemp("", "s")) // as the path of a socket is short
	t.Cleanup(func() { testkit.Must(t, os.RemoveAll(dir)) })
	path := filepath.Join(dir, "s")
	m.alsoServe(ctx, t, m.server.Serve, testkit.Value(net.Listen("unix", path)))
	for _, c := range []struct {
		intake            *intake
		path, contentType string
		beginning         []byte
	}{
		{m.server.receiver.intake, pb.KV_Put_FullMethodName, "application/grpc", binary.BigEndian.AppendUint32([]byte{0}, mediumBytes)},
		{m.server.gateway.intake, "/v3/kv/put", "application/json", make([]byte, 2*smallBytes)},
	} {
		stalling, leave := context.WithCancel(ctx)
		for range 2 {
			transport := &http.Transport{Protocols: new(http.Protocols), DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", path)
			}}
			transport.Protocols.SetUnencryptedHTTP2(c.contentType == "application/grpc")
			t.Cleanup(transport.CloseIdleConnections)
			stall(stalling, t, &http.Client{Transport: transport}, "http://localhost"+c.path, c.contentType, mediumBytes, c.beginning)
		}
		testkit.Eventually(t, "two connections of "+c.contentType, func() bool { return c.intake.medium.budget.Conns() == 2 })
		leave()
	}
}
