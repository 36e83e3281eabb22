package etcdapi

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

type pathEcho struct{}

func (pathEcho) Run(ctx context.Context) { <-ctx.Done() }
func (pathEcho) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, r.URL.Path)
}

func TestDashboardIsGuardedAndReadOnly(t *testing.T) {
	ctx, m := startOne(t, Config{Web: Web{Dashboard: func(*Server) Dashboard { return pathEcho{} }}})
	ask := func(method, path string, adjust func(*http.Request)) string {
		r := testkit.Value(http.NewRequestWithContext(ctx, method, m.Endpoints()[0]+path, nil))
		r.Close = true
		adjust(r)
		reply, err := http.DefaultClient.Do(r)
		testkit.Same(t, "the call's error", err, nil)
		defer func() { _ = reply.Body.Close() }()
		if reply.StatusCode != http.StatusOK {
			return strings.Fields(reply.Status)[0]
		}
		return string(testkit.Value(io.ReadAll(reply.Body)))
	}
	plain := func(*http.Request) {}
	testkit.Same(t, "the page", ask("GET", "/ui", plain), "/")
	testkit.Same(t, "its data", ask("GET", "/ui/api/keys", plain), "/api/keys")
	testkit.Same(t, "an action", ask("POST", "/ui/api/act", plain), 405)
	testkit.Same(t, "another origin", ask("GET", "/ui/api/keys", func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") }), 403)
	testkit.Same(t, "another name", ask("GET", "/ui/api/keys", func(r *http.Request) { r.Host = "example.com" }), 421)
}

func TestOverviewAndTraffic(t *testing.T) {
	ctx, m := startOne(t, Config{})
	for _, key := range []string{"a", "b", "a"} {
		testkit.Value(m.Put(ctx, key, "v"))
	}
	testkit.Value(m.Get(ctx, "a"))
	testkit.Value(m.Status(ctx, m.Endpoints()[0]))
	o, traffic := m.server.Member.Overview(), m.server.Traffic()
	testkit.Same(t, "overview", []any{o.Keys, o.Revision, o.Health[0].Role}, "[2 4 leader]")
	testkit.Same(t, "traffic", []uint64{traffic.Reads, traffic.Writes, traffic.Failed, traffic.Within[10*time.Second]}, "[1 3 0 4]")
}
