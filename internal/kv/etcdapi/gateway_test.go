package etcdapi

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/testing/testkit"
)

var oneShot = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

var replyHeader = regexp.MustCompile(`"header":\{[^}]*\}`)

// fetch returns a reply's status and body, with etcd's header cut to H. A request
// with a body is a POST. The headers are pairs of name and value.
func fetch(ctx context.Context, client *http.Client, url, body string, headers ...string) (string, error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req := testkit.Value(http.NewRequestWithContext(ctx, method, url, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", replyHeader.ReplaceAllString(string(text), "H")), err
}

func (m testMember) fetch(ctx context.Context, path, body string, headers ...string) string {
	return testkit.Value(fetch(ctx, oneShot, m.Endpoints()[0]+path, body, headers...))
}

func (m testMember) dial(ctx context.Context, t *testing.T) net.Conn {
	return dialUntilDone(ctx, t, strings.TrimPrefix(m.Endpoints()[0], "http://"))
}

func dialUntilDone(ctx context.Context, t *testing.T, addr string) net.Conn {
	conn := testkit.Value(net.Dial("tcp", addr))
	deadline, _ := ctx.Deadline()
	testkit.Same(t, "deadline", conn.SetDeadline(deadline), nil)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func failed(status, code int, message string) string {
	return fmt.Sprintf(`%d {"error":%q,"code":%d,"message":%[2]q}`, status, message, code)
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestJSONRoutes(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	const kv = `{"key":"aw==","create_revision":"2","mod_revision":"2","version":"1","value":"dg=="}`
	for _, c := range [][3]string{
		{"/version", "", `200 {"etcdserver":"3.7.4","etcdcluster":"3.7.0","storage":"3.7.0"}`},
		{"/v3/kv/put", `{"key":"aw==","value":"dg==","unknown":[1]}`, `200 {H}`},
		{"/v3beta/kv/range", `{"key":"YQ==","rangeEnd":"eg==","limit":"1","sort_order":"ASCEND","sort_target":1}`, `200 {H,"kvs":[` + kv + `],"count":"1"}`},
		{"/v3/kv/range", "{\r\n\"key\": \"aw==\"\r\n}\r\n", `200 {H,"kvs":[` + kv + `],"count":"1"}`},
		{"/v3/lease/grant", `{"ID":7,"TTL":600}`, `200 {H,"ID":"7","TTL":"600"}`},
		{"/v3/lease/keepalive", `{"ID":7} {"ID":8}`, `200 {"result":{H,"ID":"7","TTL":"600"}}` + "\n" + `{"result":{H,"ID":"8"}}` + "\n"},
		{"/v3/kv/lease/revoke", `{"ID":7}`, `200 {H}`},
		{"/v3beta/kv/lease/timetolive", `{"ID":7}`, `200 {H,"ID":"7","TTL":"-1"}`},
		{"/v3/lease/revoke", `{"ID":7}`, failed(404, 5, "etcdserver: requested lease not found")},
		{"/v3/maintenance/defragment", `{}`, `200 {}`},
		{"/v3/auth/status", `{}`, `200 {H,"authRevision":"1"}`},
		{"/v3/auth/authenticate", `{"name":"root"}`, failed(400, 9, "etcdserver: authentication is not enabled")},
		{"/v3/nothing", `{}`, failed(404, 5, "Not Found")},
		{"/v3/kv/put", `{"key":`, failed(400, 3, "unexpected EOF")},
		{"/v3/kv/range", "\ufeff{}", failed(400, 3, "invalid character 'ï' looking for beginning of value")},
		{"/v3/watch", `{"create_request":`, failed(400, 3, "unexpected EOF")},
		{"/v3/lease/keepalive", `{"ID":7} {`, failed(400, 3, "unexpected EOF")},
		{"/v3/kv/put", `{"key":"aw==","value":"` + b64(strings.Repeat("x", DefaultMaxRequestBytes)) + `"}`, failed(400, 3, "etcdserver: request is too large")},
		{"/v3/kv/put", strings.Repeat(" ", 2*maxMessageBytes+1), failed(400, 3, "etcdserver: request is too large")},
		{"/debug/pprof/", "", "404 404 page not found\n"},
	} {
		testkit.Same(t, c[0], m.fetch(ctx, c[0], c[1]), c[2])
	}
	backup := strings.Split(strings.TrimSpace(m.fetch(ctx, "/v3/maintenance/snapshot", "{}")), "\n")
	contains(t, backup[0], `200 {"result":{H,`)
	last := regexp.MustCompile(`^\{"result":\{"blob":"[^"]{44}",`)
	testkit.Same(t, "a backup ends with its checksum alone", last.MatchString(backup[len(backup)-1]), true)
}

// openJSONWatch returns a function that gives the next HTTP chunk.
func openJSONWatch(t *testing.T, conn net.Conn, padding ...string) func() string {
	body := watchOfK + strings.Join(padding, "")
	testkit.Value(fmt.Fprintf(conn, "POST /v3/watch HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
	r := bufio.NewReader(conn)
	for line := ""; line != "\r\n"; {
		line = testkit.Value(r.ReadString('\n'))
	}
	next := func() string {
		size := testkit.Value(strconv.ParseInt(strings.TrimSpace(testkit.Value(r.ReadString('\n'))), 16, 32))
		chunk := make([]byte, size+2)
		testkit.Value(io.ReadFull(r, chunk))
		return replyHeader.ReplaceAllString(string(chunk[:size]), "H")
	}
	testkit.Same(t, "creation", next(), `{"result":{H,"created":true}}`+"\n")
	return next
}

func TestAJSONWatchOutlivesItsBodyAndSendsAChunkEach(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	next := openJSONWatch(t, m.dial(ctx, t))
	for i, value := range []string{"short", strings.Repeat("long", 50_000)} {
		testkit.Value(m.Put(ctx, "k", value))
		want := `{"result":{H,"events":[{"kv":{"key":"aw==","create_revision":"2","mod_revision":"%d","version":"%d","value":"%s"}}]}}` + "\n"
		testkit.Same(t, "an event", next(), fmt.Sprintf(want, i+2, i+1, b64(value)))
	}

	leaver := m.dial(ctx, t)
	openJSONWatch(t, leaver)
	testkit.Same(t, "streams", m.server.gate.InProgress(admission.Stream).Count, 2)
	testkit.Same(t, "closing", leaver.Close(), nil)
	testkit.Eventually(t, "its stream ending", func() bool { return m.server.gate.InProgress(admission.Stream).Count == 1 })

	testkit.Same(t, "shutdown", m.server.Shutdown(ctx), nil)
	testkit.Same(t, "the last word", next(),
		`{"error":{"code":14,"message":"etcdserver: server stopped","grpc_code":14,"http_code":503,"http_status":"Service Unavailable"}}`+"\n")
	testkit.Same(t, "the end", next(), "")
}

func TestJSONMeetsTheSameAdmission(t *testing.T) {
	t.Parallel()
	ctx, members := start(t, 2, Config{MaxStreams: 1, Limits: member.Limits{MaxCallBytes: 1500}})
	m, tooMany := members[0], "etcdserver: too many requests"
	watcher, padded := m.dial(ctx, t), `{"key":"aw=="}`+strings.Repeat(" ", 1000)
	openJSONWatch(t, watcher, strings.Repeat(" ", 1000))
	contains(t, m.fetch(ctx, "/v3/watch", "{}"), `429 {"error":{"code":8,"message":"`+tooMany)

	testkit.Same(t, "another large body", m.fetch(ctx, "/v3/kv/put", padded), failed(429, 8, tooMany))
	// Neither the watch nor its body takes what a renewal needs.
	renewal := fmt.Sprintf(`{"ID":%d}%1000s`, testkit.Value(m.Grant(ctx, 60)).ID, "")
	contains(t, m.fetch(ctx, keepAlivePath, renewal), `"TTL":"60"`)
	testkit.Same(t, "closing", watcher.Close(), nil)
	testkit.Eventually(t, "its room coming back", func() bool { return m.server.gateway.bodyBytes.Load() == 0 })
	testkit.Same(t, "what was written", testkit.Value(m.Get(ctx, "k")).Count, 0)

	testkit.Same(t, "stopping the other member", members[1].node.Shutdown(ctx), nil)
	testkit.Eventually(t, "no leader", func() bool { return !m.server.Member.HasLeader() })
	testkit.Same(t, "a put that requires a leader", m.fetch(ctx, "/v3/kv/put", `{"key":"aw=="}`, "Grpc-Metadata-Hasleader", "true"), failed(503, 14, "etcdserver: no leader"))
}

func contains(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Fatalf("no %q in:\n%s", part, got)
	}
}
