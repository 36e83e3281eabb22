package etcdapi

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestWebPagesAreKeptOut(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{Web: Web{Pprof: true, Browsers: httpserve.Browsers{Origins: []string{"https://ops.example"}}}})
	admitted := 0
	for _, c := range []struct {
		want    string
		headers []string
	}{
		{"200", nil},
		{"200", []string{"Host", "LocalHost.:2379"}},
		{"200", []string{"Host", "[::1]:2379"}},
		{"200", []string{"Origin", m.Endpoints()[0]}},
		{"200", []string{"Sec-Fetch-Site", "same-origin"}},
		{"200", []string{"Origin", "https://ops.example", "Sec-Fetch-Site", "cross-site"}},
		{"403", []string{"Origin", "https://other.example"}},
		{"403", []string{"Origin", "null"}},
		{"403", []string{"Origin", "http://127.0.0.1:1"}},
		{"403", []string{"Sec-Fetch-Site", "same-site"}},
		{"403", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "script"}},
		{"421", []string{"Host", "rebound.example:2379", "Origin", "http://rebound.example:2379", "Sec-Fetch-Site", "same-origin"}},
		{"421", []string{"Host", "127.0.0.1.rebound.example"}},
	} {
		for path, body := range map[string]string{"/v3/kv/put": `{"key":"aw=="}`, "/health": "", "/debug/pprof/cmdline": ""} {
			testkit.Same(t, fmt.Sprint(path, c.headers), m.fetch(ctx, path, body, c.headers...)[:3], c.want)
		}
		if c.want == "200" {
			admitted++
		}
	}
	window := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
	testkit.Same(t, "a link", m.fetch(ctx, "/health", "", window...), healthy)
	testkit.Same(t, "a form", m.fetch(ctx, "/v3/kv/put", `{"key":"aw=="}`, window...)[:3], "403")
	testkit.Same(t, "writes", testkit.Value(m.Get(ctx, "k")).Kvs[0].Version, admitted)

	for origin, want := range map[string]string{"https://ops.example": "200 https://ops.example", "https://other.example": "403 "} {
		req := testkit.Value(http.NewRequestWithContext(ctx, http.MethodOptions, m.Endpoints()[0]+"/v3/kv/put", nil))
		req.Header.Set("Origin", origin)
		resp, err := oneShot.Do(req)
		testkit.Same(t, "preflight", err, nil)
		testkit.Same(t, origin, fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Access-Control-Allow-Origin")), want)
		testkit.Same(t, "closing", resp.Body.Close(), nil)
	}
}

func TestListedAndAdvertisedNamesAreAnswered(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{Web: Web{Browsers: httpserve.Browsers{Hosts: []string{"Proxy.example"}}}})
	testkit.Same(t, "listed", m.fetch(ctx, "/health", "", "Host", "proxy.example:80"), healthy)
	testkit.Same(t, "not listed", m.fetch(ctx, "/health", "", "Host", "db.example")[:3], "421")

	st, l := store.New(), listen()
	node := testkit.Value(synod.Start(synod.Config{
		Name: "n", Dir: t.TempDir(), Peers: []synod.Peer{{Name: "n", Addr: l.Addr().String()}}, Listeners: []net.Listener{l},
		ClientAddrs: []string{"http://db.example:2379"},
	}, st))
	advertiser := New(member.New(node, st, member.Maintenance{}, nil), Config{})
	livez := "http://" + testMember{server: advertiser}.alsoServe(ctx, t, advertiser.Serve, listen()) + "/livez"
	testkit.Same(t, "advertised", testkit.Value(fetch(ctx, oneShot, livez, "", "Host", "db.example"))[:3], "200")
	testkit.Same(t, "another", testkit.Value(fetch(ctx, oneShot, livez, "", "Host", "proxy.example"))[:3], "421")
	testkit.Same(t, "stopping", errors.Join(advertiser.Shutdown(ctx), advertiser.Member.Shutdown(ctx)), nil)
}
