package etcdapi

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	// bearer is the subprotocol that says that the next is a token. A web page can set no other header.
	bearer = "Bearer"
	// farewellTimeout is how long it has to answer the end of a WebSocket.
	farewellTimeout = 500 * time.Millisecond
)

var upgrader = websocket.Upgrader{
	Subprotocols: []string{bearer},
	CheckOrigin:  func(*http.Request) bool { return true }, // package httpserve has kept other origins out
}

// serveWebSocket makes one call, as a POST to the same route would. Each message is a
// request, or a line of the reply. Only a watch and a keepalive take more than one request.
func (g *gateway) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return // the client has been told why
	}
	ctx, end := context.WithCancelCause(r.Context())
	r = r.WithContext(ctx)
	r.Method = http.MethodPost
	if token := offeredToken(r); token != "" && r.Header.Get("Authorization") == "" {
		r.Header.Set("Authorization", token)
	}
	socket := &webSocket{conn: conn, call: ctx, header: http.Header{}}
	body, requests := io.Pipe()
	if isTwoWay(r.URL.Path) {
		context.AfterFunc(ctx, func() { _ = requests.Close() }) // it never fails
	} else { // a bare end would pass for an empty request
		giveUp := func() { _ = requests.CloseWithError(context.Canceled) }
		context.AfterFunc(ctx, giveUp)
		defer context.AfterFunc(g.running, giveUp)()
	}
	received, opening := make(chan struct{}), r.Clone(ctx) // the call changes r
	go func() {
		defer close(received)
		end(g.receive(conn, opening, requests))
		for err := error(nil); err == nil; { // closing with messages unread could cost the client the last replies
			_, _, err = conn.NextReader()
		}
	}()
	g.call(socket, r, body)
	end(nil)
	socket.close(received)
}

func isTwoWay(path string) bool { return path == watchPath || path == keepAlivePath }

// offeredToken returns the token among a request's subprotocols, which may or may not follow bearer.
func offeredToken(r *http.Request) string {
	for _, offered := range websocket.Subprotocols(r) {
		if offered != bearer {
			return strings.TrimPrefix(offered, bearer+" ")
		}
	}
	return ""
}

// receive passes a client's messages to its call, and returns why the call must end.
func (g *gateway) receive(conn *websocket.Conn, r *http.Request, requests *io.PipeWriter) error {
	for {
		_, message, err := conn.NextReader()
		if err != nil {
			return err
		}
		_ = conn.SetReadDeadline(time.Now().Add(messageTimeout)) // a closed connection fails its read
		text, refund, err := g.readRequests(r, body{http.MaxBytesReader(nil, io.NopCloser(message), g.largestBody), -1, conn.NetConn().SetReadDeadline})
		_ = conn.SetReadDeadline(time.Time{})
		if err == nil {
			_, _ = requests.Write(text) // it fails if the call wants no more
		}
		if refund(); err != nil {
			return err
		}
		if !isTwoWay(r.URL.Path) {
			_ = requests.Close() // it never fails
		}
	}
}

// A webSocket is an [http.ResponseWriter] that sends each write as a message.
type webSocket struct {
	conn   *websocket.Conn
	call   context.Context
	header http.Header
}

func (s *webSocket) Header() http.Header { return s.header }
func (*webSocket) WriteHeader(int)       {}
func (*webSocket) Flush()                {}

func (s *webSocket) Write(text []byte) (int, error) {
	if s.call.Err() != nil || len(text) == 0 {
		return len(text), nil // close has the last word
	}
	return len(text), s.send(text)
}

func (s *webSocket) send(line []byte) error {
	return s.conn.WriteMessage(websocket.TextMessage, bytes.TrimSuffix(line, []byte("\n")))
}

// close tells the client of any message that was refused, and hangs up. Writes fail only if the client has gone.
func (s *webSocket) close(received <-chan struct{}) {
	if refusal, worded := status.FromError(context.Cause(s.call)); worded {
		if line, err := etcdJSON.Marshal(map[string]proto.Message{"error": refusal.Proto()}); err == nil {
			_ = s.send(line)
		}
	}
	_ = s.conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
	select {
	case <-received:
	case <-time.After(farewellTimeout):
	}
	_ = s.conn.Close()
	<-received
}
