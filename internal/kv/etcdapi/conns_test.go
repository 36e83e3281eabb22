package etcdapi

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/testing/testkit"
)

// dialFrames begins HTTP/2, and returns the server's settings.
func (m testMember) dialFrames(ctx context.Context, t *testing.T) (*http2.Framer, *http2.SettingsFrame) {
	conn := m.dial(ctx, t)
	frames := http2.NewFramer(conn, conn)
	testkit.Value(io.WriteString(conn, http2.ClientPreface))
	testkit.Same(t, "settings", frames.WriteSettings(), nil)
	return frames, testkit.Value(frames.ReadFrame()).(*http2.SettingsFrame)
}

// nextPing returns the next frame that is a ping or its answer, or else the connection's last word.
func nextPing(frames *http2.Framer) string {
	for {
		frame, err := frames.ReadFrame()
		switch frame := frame.(type) {
		case nil:
			return fmt.Sprint("closed: ", err != nil)
		case *http2.GoAwayFrame:
			return string(frame.DebugData())
		case *http2.PingFrame:
			return fmt.Sprint("answer: ", frame.IsAck())
		}
	}
}

// ping returns what comes of ten pings, each sent as soon as the last is answered.
func ping(frames *http2.Framer) string {
	got := "answer: true"
	for i := 0; i < 10 && got == "answer: true"; i++ {
		_ = frames.WritePing(false, [8]byte{}) // the server may have hung up
		got = nextPing(frames)
	}
	return got
}

func TestStrictRulesHoldForEachConnection(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{Conns: Conns{PingInterval: time.Second, PingTimeout: time.Millisecond, MaxStreams: 1}})
	silent, settings := m.dialFrames(ctx, t)
	most, _ := settings.Value(http2.SettingMaxConcurrentStreams)
	testkit.Same(t, "the limit on streams", most, 1)
	openJSONWatch(t, m.dial(ctx, t))
	testkit.Same(t, "another client of the gateway", m.fetch(ctx, "/v3/kv/put", `{"key":"aw=="}`), "200 {H}")
	testkit.Same(t, "a silent client is hung up on", readToEnd(silent), io.EOF)
}

func readToEnd(frames *http2.Framer) (err error) {
	for err == nil {
		_, err = frames.ReadFrame()
	}
	return err
}

func TestPingsMayBeFreeAndTheGatewayOff(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{Conns: Conns{MinPingInterval: time.Nanosecond}, Web: Web{NoGateway: true}})
	frames, _ := m.dialFrames(ctx, t)
	testkit.Same(t, "pings", ping(frames), "answer: true")
	for _, path := range []string{"/v3/kv/put", "/v3beta/kv/put"} {
		testkit.Same(t, path, m.fetch(ctx, path, `{"key":"aw=="}`)[:3], "404")
	}
	testkit.Same(t, "health", m.fetch(ctx, "/health", ""), healthy)
	testkit.Same(t, "gRPC", second(m.Put(ctx, "k", "v")), nil)
}

func TestPingsAndInflatedRequestsAreBounded(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	frames, _ := m.dialFrames(ctx, t)
	testkit.Same(t, "pings", ping(frames), "too_many_pings")

	put := func(size int) (*pb.PutResponse, error) {
		return m.rawKV().Put(ctx, &pb.PutRequest{Key: []byte("k"), Value: make([]byte, size), PrevKv: true}, grpc.UseCompressor("gzip"))
	}
	testkit.Value(put(1 << 20))
	testkit.Same(t, "the value", len(testkit.Value(put(1)).PrevKv.Value), 1<<20)
	testkit.Same(t, "a little too much", second(put(DefaultMaxRequestBytes)), rpctypes.ErrGRPCRequestTooLarge)
	testkit.Same(t, "far too much", status.Code(second(put(2*maxMessageBytes))), codes.ResourceExhausted)
}

func TestAHundredThousandWatchersShareAStream(t *testing.T) {
	t.Parallel()
	const watchers = 100_000
	ctx, m := startOne(t, Config{})
	stream := testkit.Value(m.rawWatch(ctx))
	go func() {
		for i := range watchers {
			r := &pb.WatchCreateRequest{Key: fmt.Append(nil, i)}
			_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: r}}) // Recv tells of a failure
		}
	}()
	for range watchers {
		if r := testkit.Value(stream.Recv()); r.Canceled {
			t.Fatal(r.CancelReason)
		}
	}
	testkit.Value(m.Put(ctx, fmt.Sprint(watchers-1), ""))
	testkit.Same(t, "the watcher that fires", testkit.Value(stream.Recv()).WatchId, watchers-1)
}
