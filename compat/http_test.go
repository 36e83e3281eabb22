package compat

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/synod/synod/internal/testing/testcluster"
)

// An httpReply is what etcd and the subject have to agree on.
type httpReply struct {
	Status int
	Body   []any // JSON values, or else sorted lines
}

// askHTTP sends a POST, or a GET if there is no body. With lines above zero, it
// hangs up after so many.
func askHTTP(t *testing.T, m *testcluster.Member, path, body string, lines int) (status int, text string) {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(bounded(t), method, "http://"+m.Endpoint+path, strings.NewReader(body))
	must(t, err)
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer func() { _ = resp.Body.Close() }()
	r := bufio.NewReader(resp.Body)
	if lines == 0 {
		all, err := io.ReadAll(r)
		must(t, err)
		return resp.StatusCode, string(all)
	}
	for range lines {
		line, err := r.ReadString('\n')
		must(t, err)
		text += line
	}
	return resp.StatusCode, text
}

var (
	// identities differ between any two clusters, but have to be there, as strings.
	identities = regexp.MustCompile(`"(cluster_id|member_id|raft_term)": *"\d+"`)
	// oldErrorField is the one that etcd 3.5 had, and that Synod keeps.
	oldErrorField  = regexp.MustCompile(`^\{"error":"[^"]*",`)
	headerRevision = regexp.MustCompile(`"revision": *"\d+"`)
)

func parseHTTP(status int, text string) httpReply {
	text = oldErrorField.ReplaceAllString(identities.ReplaceAllString(text, `"$1":"some"`), "{")
	reply := httpReply{Status: status}
	for _, line := range slices.Sorted(strings.Lines(text)) {
		var value any
		if json.Unmarshal([]byte(line), &value) != nil {
			value = line
		}
		reply.Body = append(reply.Body, value)
	}
	return reply
}

type httpStep struct {
	path, body string
	lines      int
	// createdAt, if set, is the revision under which Synod creates a watcher that is owed events.
	createdAt string
}

var httpSteps = []httpStep{
	{path: "/health"},
	{path: "/health?serializable=true"},
	{path: "/livez"},
	{path: "/livez/serializable_read?verbose"},
	{path: "/readyz?verbose"},
	{path: "/readyz?verbose&exclude=non_learner&exclude=unknown"},
	{path: "/readyz/unknown"},
	{path: "/health", body: "{}"},
	{path: "/debug/pprof/"},

	{path: "/v3/lease/grant", body: `{"ID":"7","TTL":600}`},
	{path: "/v3/lease/grant", body: `{"ID":7,"TTL":600}`},
	{path: "/v3/kv/put", body: `{"key":"YQ==","value":"MQ==","lease":7,"novel":true}`},
	{path: "/v3beta/kv/put", body: `{"key":"Yg==","value":"_-8"}`},
	{path: "/v3/kv/put", body: `{"key":"Yg==","prevKv":true}`},
	{path: "/v3/kv/put", body: `{}`},
	{path: "/v3/kv/put", body: `{"key":`},
	{path: "/v3/kv/put"},
	{path: "/v3/kv/unknown", body: `{}`},
	{path: "/v3/kv/range", body: `{"key":"AA==","range_end":"AA==","sort_order":"DESCEND","sort_target":0,"limit":"1"}`},
	{path: "/v3/kv/range", body: `{"key":"eg=="}`},
	{path: "/v3/kv/range", body: `{"key":"YQ==","revision":99}`},
	{path: "/v3/kv/txn", body: `{"compare":[{"key":"Yw==","target":"CREATE","create_revision":0}],` +
		`"success":[{"request_put":{"key":"Yw=="}},{"requestRange":{"key":"Yw=="}}]}`},
	{path: "/v3/kv/txn", body: `{"compare":[{"key":"Yw==","target":"MOD","result":"LESS","mod_revision":"2"}]}`},
	{path: "/v3/lease/keepalive", body: `{"ID":7}{"ID":8}`},
	{path: "/v3/kv/lease/leases", body: `{}`},
	{path: "/v3/kv/lease/revoke", body: `{"ID":7}`},
	{path: "/v3/lease/revoke", body: `{"ID":7}`},
	{path: "/v3beta/kv/lease/timetolive", body: `{"ID":7}`},
	{path: "/v3/kv/deleterange", body: `{"key":"Yg==","prev_kv":true}`},
	{path: "/v3/watch", body: `{"create_request":{"key":"YQ==","range_end":"eg==","start_revision":7,"prev_kv":true}}`, lines: 2, createdAt: "6"},
	{path: "/v3/kv/compaction", body: `{"revision":5}`},
	{path: "/v3/kv/range", body: `{"key":"YQ==","revision":2}`},
	{path: "/v3beta/watch", body: `{"create_request":{"key":"YQ==","start_revision":2}}`, lines: 2, createdAt: "1"},
	{path: "/v3/lease/grant", body: `{"ID":9,"TTL":600}`},
	{path: "/v3/lock/lock", body: `{"name":"bA==","lease":9}`},
	{path: "/v3beta/lock/unlock", body: `{"key":"bC85"}`},
	{path: "/v3/election/leader", body: `{"name":"ZQ=="}`},
	{path: "/v3/election/campaign", body: `{"name":"ZQ==","lease":9,"value":"MQ=="}`},
	{path: "/v3/election/observe", body: `{"name":"ZQ=="}`, lines: 1},
	{path: "/v3/auth/status", body: `{}`},
	{path: "/v3/auth/authenticate", body: `{"name":"root","password":"any"}`},
	{path: "/v3/auth/enable", body: `{}`},
	{path: "/v3/auth/user/add", body: `{"name":"ann","options":{"no_password":true}}`},
	{path: "/v3/auth/role/add", body: `{"name":"r"}`},
	{path: "/v3/auth/role/grant", body: `{"name":"r","perm":{"permType":"READWRITE","key":"YQ==","range_end":"Yg=="}}`},
	{path: "/v3/auth/user/grant", body: `{"user":"ann","role":"r"}`},
	{path: "/v3/auth/user/get", body: `{"name":"ann"}`},
	{path: "/v3/auth/role/get", body: `{"role":"r"}`},

	{path: "/v3/maintenance/alarm", body: `{"action":"ACTIVATE","alarm":"CORRUPT","memberID":1}`},
	{path: "/health"},
	{path: "/health?exclude=CORRUPT"},
	{path: "/livez"},
	{path: "/readyz"},
	{path: "/readyz?exclude=data_corruption"},
	{path: "/version"}, // last, as etcd takes a moment to settle its versions
}

func TestHTTPAnswersAsEtcds(t *testing.T) {
	reference := start(t, testcluster.Config{System: etcd, Size: 1}).Members[0]
	m := start(t, testcluster.Config{System: subject, Size: 1}).Members[0]
	for _, step := range httpSteps {
		status, text := askHTTP(t, reference, step.path, step.body, step.lines)
		if step.createdAt != "" && subject.Name != etcd.Name {
			created, rest, _ := strings.Cut(text, "\n")
			text = headerRevision.ReplaceAllString(created, `"revision":"`+step.createdAt+`"`) + "\n" + rest
		}
		want, got := parseHTTP(status, text), parseHTTP(askHTTP(t, m, step.path, step.body, step.lines))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s %s (-etcd +subject):\n%s", step.path, step.body, diff)
		}
	}
}

// metricShapes returns the type and the label names of each metric that m has a sample of.
func metricShapes(t *testing.T, m *testcluster.Member) map[string]string {
	_, text := askHTTP(t, m, "/metrics", "", 0)
	shapes := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (\w+) (\w+)\n\w+(.*) \S+$`).FindAllStringSubmatch(text, -1) {
		shapes[match[1]] = match[2] + regexp.MustCompile(`="[^"]*"`).ReplaceAllString(match[3], "")
	}
	return shapes
}

// TestMetricsHaveEtcdsShapes takes the names from the manual.
func TestMetricsHaveEtcdsShapes(t *testing.T) {
	needSynod(t)
	manual, err := os.ReadFile("../docs/monitoring.md")
	must(t, err)
	names := map[string]bool{"process_resident_memory_bytes": true, "go_goroutines": true}
	_, section, _ := strings.Cut(string(manual), "\n## Metrics\n")
	for _, match := range regexp.MustCompile("`((?:etcd|grpc)_\\w+)`").FindAllStringSubmatch(section, -1) {
		names[match[1]] = true
	}
	if !names["etcd_server_has_leader"] {
		t.Fatal("found no metrics in the manual")
	}
	shapesOf := func(c *testcluster.Cluster) map[string]string {
		var shapes map[string]string
		leader := leaderOf(t, c)
		askHTTP(t, leader, "/v3/kv/put", `{"key":"aw=="}`, 0)
		c.Others(leader)[0].Kill()
		eventually(t, "a round trip is timed, and a send has failed", func() bool {
			shapes = metricShapes(t, leader)
			return shapes["etcd_network_peer_round_trip_time_seconds"] != "" && shapes["etcd_network_peer_sent_failures_total"] != ""
		})
		maps.DeleteFunc(shapes, func(name, _ string) bool { return !names[name] })
		return shapes
	}
	want := shapesOf(start(t, testcluster.Config{System: etcd, Size: 3, Flags: []string{"--metrics=extensive"}}))
	if diff := cmp.Diff(want, shapesOf(startThree(t))); diff != "" || len(want) != len(names) {
		t.Errorf("etcd has %d of the manual's %d metrics (-etcd +subject):\n%s", len(want), len(names), diff)
	}
}

// TestTheManualsJSONExamples sends what its curl commands would.
func TestTheManualsJSONExamples(t *testing.T) {
	manual, err := os.ReadFile("../docs/clients.md")
	must(t, err)
	m := start(t, testcluster.Config{System: subject, Size: 1}).Members[0]
	want := map[string]string{
		"/v3/kv/put": `"revision":"2"`, "/v3/kv/range": `"value":"aGVsbG8="`, "/v3/watch": `"created":true`,
		"/v3/lease/grant": `"ID":"7"`, "/v3/lock/lock": `"key":"am9icy83"`, "/v3/lock/unlock": `"revision":"4"`,
	}
	for _, example := range regexp.MustCompile(`(?m)^curl (-N )?http://[^/]+(\S+) -d '(.*)'$`).FindAllStringSubmatch(string(manual), -1) {
		path := example[2]
		if status, text := askHTTP(t, m, path, example[3], strings.Count(example[1], "-N")); status != http.StatusOK || !strings.Contains(text, want[path]) {
			t.Errorf("%s gave %d %s", example[0], status, text)
		}
		delete(want, path)
	}
	if len(want) > 0 {
		t.Errorf("found no examples for %v", want)
	}
}
