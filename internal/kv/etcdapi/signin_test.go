package etcdapi

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestProfilesAreForRoot(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{Web: Web{Pprof: true}})
	get := func(path, authorization string) string {
		return g.fetch(g.nobody.ctx, "/debug/pprof/"+path, "", "Authorization", authorization)
	}
	for _, path := range []string{"", "heap", "cmdline", "profile", "symbol", "trace"} {
		for _, authorization := range []string{"", "forged", g.alice.token, "Basic " + b64("root:wrong"), "Basic " + b64("alice:alice's password")} {
			testkit.Same(t, path+" with "+authorization, get(path, authorization)[:3], "403")
		}
	}
	for _, authorization := range []string{g.root.token, "Bearer " + g.root.token, "Basic " + b64("root:root's password")} {
		testkit.Same(t, "the command line", get("cmdline", authorization), "200 "+os.Args[0])
	}
}

func TestGuessesOverHTTPAreSlowedForEachSource(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	try := func(from, password string) (auth.Caller, error) {
		r := httptest.NewRequestWithContext(g.nobody.ctx, http.MethodPost, "/", nil)
		r.RemoteAddr = from
		return g.server.SignIn(r, "alice", password)
	}
	err := second(try("127.0.0.2:1", "wrong"))
	testkit.WantError(t, err, auth.ErrWrongPassword.Error())
	for i := 0; i < 1000 && err.Error() == auth.ErrWrongPassword.Error(); i++ {
		err = second(try("127.0.0.2:2", "wrong"))
	}
	testkit.Same(t, "after many", err, admission.ErrTooManyGuesses)
	testkit.Same(t, "from elsewhere", testkit.Value(try("127.0.0.3:1", "alice's password")).User, "alice")
}

func TestATokenWorksOverAWebSocket(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	ctx, key := bounded(t), `{"key":"`+b64("a/1")+`"}`
	for _, way := range [][2]string{{"Authorization", ""}, {"Authorization", "Bearer "}, {"Sec-WebSocket-Protocol", "Bearer, "}} {
		open := func(path, token string) testSocket {
			socket, _ := g.upgrade(ctx, t, path, way[0], way[1]+token)
			return socket
		}
		watch := open(watchPath, g.alice.token)
		testkit.Same(t, "the token is echoed", watch.Subprotocol() != "" && watch.Subprotocol() != bearer, false)
		testkit.Same(t, "a watch", watch.ask(`{"create_request":`+key+`}`), watchCreated)
		testkit.Same(t, "a put", open("/v3/kv/put", g.alice.token).ask(key), "{H}")
		contains(t, watch.next(), `"events"`)
		contains(t, watch.ask(watchOfK), "permission denied")
		contains(t, open("/v3/kv/put", "forged").ask(key), "invalid auth token")
	}
	socket, _ := g.upgrade(ctx, t, "/v3/kv/put")
	contains(t, socket.ask(key), "user name is empty")
}
