package etcdapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/gorilla/websocket"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/etcdserverpb/gw"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	// gatewayWindow is what the gateway buffers for a client that does not read.
	gatewayWindow = 64 << 10

	watchPath     = "/v3/watch"
	keepAlivePath = "/v3/lease/keepalive"
)

// A gateway serves etcd's JSON routes. It is a client of the gRPC server, over a
// pipe in memory, so its calls meet the same admission and limits as any other.
type gateway struct {
	mux  *runtime.ServeMux
	conn *grpc.ClientConn

	// A body leaves this intake before its call comes to that of gRPC.
	intake     *intake
	admitLarge func(context.Context) error

	calls        *jsonCalls
	running      context.Context
	bodyBytes    atomic.Int64 // of the requests in progress
	renewalBytes atomic.Int64 // of keepalives, which are counted apart so that writes cannot shut them out
	maxBodyBytes int64        // bounds each of those
	largestBody  int64        // has room for the largest message in base64
}

func (s *Server) startGateway() *gateway {
	pipe := bufconn.Listen(gatewayWindow)
	conn, err := grpc.NewClient("passthrough:///gateway",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithStaticStreamWindowSize(gatewayWindow),
		grpc.WithStaticConnWindowSize(connectionWindow),
	)
	mux := runtime.NewServeMux(runtime.WithMarshalerOption(runtime.MIMEWildcard, etcdJSON), runtime.WithDisablePathLengthFallback())
	err = errors.Join(err, routeConcurrency(mux, conn))
	for _, register := range []func(context.Context, *runtime.ServeMux, *grpc.ClientConn) error{
		gw.RegisterKVHandler, gw.RegisterWatchHandler, gw.RegisterLeaseHandler,
		gw.RegisterClusterHandler, gw.RegisterMaintenanceHandler, gw.RegisterAuthHandler,
	} {
		err = errors.Join(err, register(s.Running, mux, conn))
	}
	if err != nil {
		panic(err) // nothing above depends on input
	}
	s.background.Go(func() { _ = s.gatewayGRPC.Serve(pipe) }) // a pipe fails only by closing
	largest := 2 * s.cfg.maxMessageBytes()
	return &gateway{
		mux: mux, conn: conn, intake: newIntake(largest, s.cfg.pieceTimeout), admitLarge: s.admitLarge,
		calls: s.jsonCalls, running: s.Running, maxBodyBytes: int64(s.MaxCallBytes), largestBody: int64(largest),
	}
}

// ServeHTTP reads the whole body first, even that of a stream. HTTP/1 clients send
// theirs before they read, and from then on the server notices if they leave.
func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r = r.Clone(r.Context())
	// A client on a Unix socket has no address to follow its own claim, and could guess passwords under any.
	r.Header.Del(forwardedFor)
	r.Header.Del(runtime.MetadataHeaderPrefix + forwardedFor)
	if rest, ok := strings.CutPrefix(r.URL.Path, "/v3beta/"); ok {
		r.URL.Path, r.URL.RawPath = "/v3/"+rest, ""
	}
	if websocket.IsWebSocketUpgrade(r) {
		g.serveWebSocket(w, r)
		return
	}
	from := body{http.MaxBytesReader(w, r.Body, g.largestBody), r.ContentLength, http.NewResponseController(w).SetReadDeadline}
	text, refund, err := g.readRequests(r, from)
	defer refund()
	if err != nil {
		runtime.HTTPError(r.Context(), g.mux, etcdJSON, w, r, err)
		return
	}
	g.call(w, r, bytes.NewReader(text))
}

func (g *gateway) call(w http.ResponseWriter, r *http.Request, body io.Reader) {
	r.Body = io.NopCloser(body)
	call := g.calls.follow(w, r)
	defer g.calls.forget(call)
	g.mux.ServeHTTP(call, r)
}

// checkStreamBody finds a bad message in a stream's body. The generated routes take
// one for the end of the stream, which leaves a mistyped watch waiting for ever.
func checkStreamBody(path string, body []byte) error {
	var request proto.Message
	switch path {
	case watchPath:
		request = &pb.WatchRequest{}
	case keepAlivePath:
		request = &pb.LeaseKeepAliveRequest{}
	default:
		return nil
	}
	for decoder := etcdJSON.NewDecoder(bytes.NewReader(body)); ; {
		if err := decoder.Decode(request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
	}
}

var etcdJSON = jsonDialect{&runtime.JSONPb{
	MarshalOptions:   protojson.MarshalOptions{UseProtoNames: true},
	UnmarshalOptions: protojson.UnmarshalOptions{DiscardUnknown: true},
}}

// A jsonDialect words the gateway's replies as etcd's clients read them. Errors
// have the fields of etcd 3.5 as well as those of later releases, as clients of
// both kinds are in use.
type jsonDialect struct{ *runtime.JSONPb }

type callFailure struct {
	Error   string `json:"error"`
	Code    int32  `json:"code"`
	Message string `json:"message"`
}

type streamFailure struct {
	Code       int32  `json:"code"`
	Message    string `json:"message"`
	GRPCCode   int32  `json:"grpc_code"`
	HTTPCode   int    `json:"http_code"`
	HTTPStatus string `json:"http_status"`
}

// Marshal is given a message for a unary call, and a map for each item of a stream.
func (d jsonDialect) Marshal(v any) ([]byte, error) {
	switch v := v.(type) {
	case *statuspb.Status:
		return json.Marshal(callFailure{Error: v.Message, Code: v.Code, Message: v.Message})
	case proto.Message:
		encoded, err := d.JSONPb.Marshal(v)
		if err != nil {
			return nil, err
		}
		return json.Marshal(json.RawMessage(encoded)) // drops the spaces that vary from build to build
	case map[string]proto.Message:
		if failure, ok := v["error"].(*statuspb.Status); ok {
			code := runtime.HTTPStatusFromCode(codes.Code(failure.Code))
			return line(json.Marshal(map[string]streamFailure{"error": {failure.Code, failure.Message, failure.Code, code, http.StatusText(code)}}))
		}
	}
	return line(d.JSONPb.Marshal(v))
}

// Delimiter is empty because Marshal adds the newline. Written apart, it would get
// an HTTP chunk of its own after a long item, and some clients parse each chunk.
func (jsonDialect) Delimiter() []byte { return nil }

func line(text []byte, err error) ([]byte, error) { return append(text, '\n'), err }
