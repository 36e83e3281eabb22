package etcdapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/testing/testkit"
)

type testSocket struct{ *websocket.Conn }

// upgrade returns the status, and a socket if that is 101. The headers are pairs of name and value.
func (m testMember) upgrade(ctx context.Context, t *testing.T, path string, headers ...string) (testSocket, int) {
	header := http.Header{}
	for i := 0; i < len(headers); i += 2 {
		header.Set(headers[i], headers[i+1])
	}
	conn, resp, err := new(websocket.Dialer).DialContext(ctx, strings.Replace(m.Endpoints()[0], "http", "ws", 1)+path, header)
	if resp == nil {
		t.Fatal(err)
	}
	_ = resp.Body.Close() // it is in memory
	if err == nil {
		deadline, _ := ctx.Deadline()
		testkit.Same(t, "deadline", conn.SetReadDeadline(deadline), nil)
		t.Cleanup(func() { _ = conn.Close() })
	}
	return testSocket{conn}, resp.StatusCode
}

func (s testSocket) next() string {
	_, message, err := s.ReadMessage()
	if err != nil {
		return err.Error()
	}
	return replyHeader.ReplaceAllString(string(message), "H")
}

func (s testSocket) ask(request string) string {
	if err := s.WriteMessage(websocket.TextMessage, []byte(request)); err != nil {
		return err.Error()
	}
	return s.next()
}

const (
	closedNormally = "websocket: close 1000 (normal)"
	watchOfK       = `{"create_request":{"key":"aw=="}}`
	watchCreated   = `{"result":{H,"created":true}}`
)

func TestAWatchOverAWebSocketTakesRequestsAsItGoes(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	socket, _ := m.upgrade(ctx, t, watchPath)
	testkit.Same(t, "creation", socket.ask(watchOfK), watchCreated)
	value := strings.Repeat("long", 50_000)
	testkit.Value(m.Put(ctx, "k", value))
	testkit.Same(t, "an event", socket.next(), `{"result":{H,"events":[{"kv":{"key":"aw==","create_revision":"2","mod_revision":"2","version":"1","value":"`+b64(value)+`"}}]}}`)
	testkit.Same(t, "progress", socket.ask(`{"progress_request":{}}`), `{"result":{H,"watch_id":"-1"}}`)

	leaver, _ := m.upgrade(ctx, t, "/v3beta/watch")
	testkit.Same(t, "creation", leaver.ask(watchOfK), watchCreated)
	testkit.Same(t, "closing", leaver.Close(), nil)
	testkit.Eventually(t, "its stream ending", func() bool { return m.server.gate.InProgress(admission.Stream).Count == 1 })

	m.upgrade(ctx, t, "/v3/kv/put") // it sends nothing, and reads nothing
	testkit.Same(t, "shutdown", m.server.Shutdown(ctx), nil)
	contains(t, socket.next(), "etcdserver: server stopped")
	testkit.Same(t, "the end", socket.next(), closedNormally)
}

func TestOtherRoutesOverWebSockets(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	const refusal = `{"error":{"code":3,"message":%q,"grpc_code":3,"http_code":400,"http_status":"Bad Request"}}`
	for _, c := range [][3]string{
		{"/v3/lease/grant", `{"ID":7,"TTL":600}`, `{H,"ID":"7","TTL":"600"}`},
		{"/v3/kv/put", `{}`, failed(400, 3, "etcdserver: key is not provided")[len("400 "):]},
		{watchPath, `{"create_request":`, fmt.Sprintf(refusal, "unexpected EOF")},
		{watchPath, strings.Repeat(" ", 2*maxMessageBytes+1), fmt.Sprintf(refusal, "etcdserver: request is too large")},
	} {
		socket, _ := m.upgrade(ctx, t, c[0])
		testkit.Same(t, c[0], []string{socket.ask(c[1]), socket.next()}, []string{c[2], closedNormally})
	}
	socket, _ := m.upgrade(ctx, t, keepAlivePath)
	for range 2 {
		testkit.Same(t, "a renewal", socket.ask(`{"ID":7}`), `{"result":{H,"ID":"7","TTL":"600"}}`)
	}
	testkit.Eventually(t, "the messages' room coming back", func() bool { return m.server.gateway.bodyBytes.Load() == 0 })
}

func TestWebSocketsKeepOtherOriginsOut(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{Web: Web{Browsers: httpserve.Browsers{Origins: []string{"https://ops.example"}}}})
	for origin, want := range map[string]int{m.Endpoints()[0]: 101, "https://ops.example": 101, "https://other.example": 403, "null": 403} {
		_, got := m.upgrade(ctx, t, watchPath, "Origin", origin)
		testkit.Same(t, origin, got, want)
	}
	_, got := m.upgrade(ctx, t, watchPath, "Host", "rebound.example", "Origin", "http://rebound.example")
	testkit.Same(t, "a rebound name", got, 421)
}

func TestAWebSocketCountsAsAConnectionUntilItCloses(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{MaxHTTPConns: 1})
	socket, _ := m.upgrade(ctx, t, watchPath)
	health := func() string { got, _ := fetch(ctx, oneShot, m.Endpoints()[0]+"/health", ""); return got }
	testkit.Same(t, "one too many", health(), "")
	testkit.Same(t, "closing", socket.Close(), nil)
	testkit.Eventually(t, "its room coming back", func() bool { return health() == healthy })
}

func TestTheTokenAmongSubprotocols(t *testing.T) {
	for offered, want := range map[string]string{"": "", "Bearer": "", "Bearer, a.1": "a.1", "Bearer,a.1": "a.1", "Bearer a.1": "a.1", "a.1": "a.1"} {
		testkit.Same(t, offered, offeredToken(&http.Request{Header: http.Header{"Sec-Websocket-Protocol": {offered}}}), want)
	}
}
