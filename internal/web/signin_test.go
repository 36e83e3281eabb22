package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

// SignIn takes "right" for everybody's password.
func (s sourceOf) SignIn(_ *http.Request, user, password string) (auth.Caller, error) {
	if u := s.view.Auth().User(user); u != nil && password == "right" {
		return u.Caller(), nil
	}
	return auth.Caller{}, auth.ErrWrongPassword
}

// A guardedConsole has authentication on, and one member. Its alice has two roles.
type guardedConsole struct {
	fakeControls
	*Dashboard
	store  *store.Store
	member *fakeSource
	locals []Local
}

func (g *guardedConsole) Locals() []Local { return g.locals }

func grant(role string, access auth.Access, key, end string) auth.Change {
	return auth.GrantPermission{Role: role, Permission: auth.Permission{Access: access, Key: []byte(key), End: []byte(end)}}
}

func newGuardedConsole(keys ...string) *guardedConsole {
	g := &guardedConsole{store: storeOf(len(keys), func(i int) (string, string) { return keys[i], "v" }), member: healthy("a")}
	g.Dashboard, g.locals = NewConsole(g), []Local{{Name: "a", Source: sourceOf{g.member}}}
	g.store.UseAuth(auth.RootAlone(auth.Secret{}))
	g.change(auth.AddUser{Name: "alice"}, auth.AddRole{Name: "1"}, auth.AddRole{Name: "2"},
		auth.GrantRole{User: "alice", Role: "1"}, auth.GrantRole{User: "alice", Role: "2"})
	return g
}

func (g *guardedConsole) change(changes ...auth.Change) {
	g.store.UseAuth(testkit.Value(g.store.View().Auth().Apply(changes...)))
	g.member.view = g.store.View()
}

type browser func(path, body string) *httptest.ResponseRecorder

func (g *guardedConsole) holding(secret string) browser {
	return func(path, body string) *httptest.ResponseRecorder {
		return call(g, "/api/"+path, body, "Authorization", "Bearer "+secret)
	}
}

func (g *guardedConsole) as(t *testing.T, user string) browser {
	return g.holding(decode[string](t, call(g, "/api/sign-in", fmt.Sprintf(`{"user":%q,"password":"right"}`, user))))
}

const stopA = `{"verb":"stop","member":"a"}`

func (b browser) isShutOut(t *testing.T, why string) {
	t.Helper()
	for path, body := range map[string]string{"state": "", "keys": "", "value?at=YQ.0": "", "act": stopA} {
		reply := b(path, body)
		testkit.Same(t, why+": "+path, []any{reply.Code, reply.Body}, []any{http.StatusUnauthorized, errSignIn.Error() + "\n"})
	}
}

func (b browser) keys(t *testing.T, query string) []string {
	return lists.Map(decode[keyPage](t, b("keys?"+query, "")).Entries, func(e entry) string { return e.Key.Text })
}

func TestNothingIsShownWithoutASession(t *testing.T) {
	g := newGuardedConsole("a")
	g.holding("").isShutOut(t, "no secret")
	g.holding("guessed").isShutOut(t, "a wrong secret")
	for _, body := range []string{`{"user":"root","password":"hunter2"}`, `{"user":"hunter2"}`, `{"password":hunter2}`} {
		reply := call(g, "/api/sign-in", body)
		testkit.Same(t, body, []any{reply.Code, strings.Contains(reply.Body.String(), "hunter2")}, "[400 false]")
	}
	testkit.Same(t, "from another origin", call(served(t, g), "http://127.0.0.1:1/api/sign-in", `{"user":"root","password":"right"}`, "Sec-Fetch-Site", "same-site").Code, http.StatusForbidden)

	leaver, stayer := g.as(t, "alice"), g.as(t, "alice")
	leaver("sign-out", "{}")
	leaver.isShutOut(t, "signed out")
	testkit.Same(t, "another session", decode[report](t, stayer("state", "")).User, "alice")

	g.locals = append(g.locals, Local{Name: "b", Source: sourceOf{&fakeSource{view: g.member.view}}})
	g.change(auth.SetPassword{User: "alice"})
	stayer.isShutOut(t, "a new password, which a laggard has yet to hear of")
	stayer = g.as(t, "alice")
	g.change(auth.DeleteUser{Name: "alice"}, auth.AddUser{Name: "alice"})
	stayer.isShutOut(t, "another user of the name")

	g.holding(g.sessions.begin(g.member.view.Auth().User("root").Caller(), time.Now().Add(-sessionLife))).isShutOut(t, "an old session")
	g.change(auth.Disable{})
	testkit.Same(t, "once it is off", g.holding("").keys(t, ""), "[a]")
	testkit.Same(t, "what was done", g.done, "[]")
}

func TestAUserSeesOnlyWhatItMayRead(t *testing.T) {
	g := newGuardedConsole("a", "b/1", "b/2", "c", "d", "d1", "w", "y", "z")
	alice := g.as(t, "alice")
	testkit.Same(t, "with no right", alice.keys(t, ""), "[]")
	g.change(grant("1", auth.Read, "b/", "b0"), grant("2", auth.Read|auth.Write, "b/2", "c"), grant("2", auth.Read, "d", ""),
		grant("1", auth.Write, "w", ""), grant("1", auth.Read, "z", "\x00"))
	for query, want := range map[string]string{"": "[b/1 b/2 d z]", "prefix=b/2": "[b/2]", "prefix=d": "[d]", "prefix=w": "[]", "prefix=c&from=YQ.0": "[b/1 b/2]"} {
		testkit.Same(t, query, alice.keys(t, query), want)
	}
	for key, want := range map[string]bool{"a": false, "b/1": true, "c": false, "d1": false, "w": false, "z": true} {
		testkit.Same(t, key, decode[*entry](t, alice("value?at="+bookmark{start: []byte(key)}.String(), "")) != nil, want)
	}
	page := decode[keyPage](t, alice("keys?from="+bookmark{start: []byte("c")}.String(), ""))
	testkit.Same(t, "counts", []any{page.Count, page.Before, page.Partial, decode[report](t, alice("state", "")).Keys}, "[4 2 true 4]")
	testkit.Same(t, "root's", len(g.as(t, "root").keys(t, "")), 9)

	g.change(auth.RevokeRole{User: "alice", Role: "1"})
	testkit.Same(t, "with a role less", alice.keys(t, ""), "[b/2 d]")
	g.member.refusal = synod.ErrQuarantined
	testkit.Same(t, "in quarantine", []int{alice("state", "").Code, alice("keys", "").Code}, "[200 400]")
	g.holding("").isShutOut(t, "in quarantine")
}

func TestOnlyRootActsAndNobodyMakesTraffic(t *testing.T) {
	g := newGuardedConsole()
	alice, root := g.as(t, "alice"), g.as(t, "root")
	testkit.Same(t, "buttons", []bool{decode[report](t, alice("state", "")).Controls, decode[report](t, root("state", "")).Controls}, "[false true]")
	testkit.Same(t, "refusals", []int{alice("act", stopA).Code, root("act", `{"verb":"load"}`).Code}, "[400 400]")
	g.locals[0].Source = nil
	g.holding("").isShutOut(t, "with every member stopped")
	root("act", `{"verb":"start","member":"a"}`)
	testkit.Same(t, "what was done", g.done, "[running]")
}
