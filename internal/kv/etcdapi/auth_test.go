package etcdapi

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/kv/auth/tokens"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestEveryRefusalHasWords(t *testing.T) {
	for e := auth.Error(1); e < auth.ErrLimit; e++ {
		testkit.Same(t, fmt.Sprint("error ", byte(e)), e.Error() != "" && storeErrors[e] != nil, true)
	}
}

func TestUsersAndRolesAreListedAsInEtcd(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	root, alice := g.root, g.alice
	status := testkit.Value(g.nobody.AuthStatus(g.nobody.ctx, &pb.AuthStatusRequest{}))
	testkit.Same(t, "status", []any{status.Enabled, status.AuthRevision}, "[true 10]")
	testkit.Same(t, "users", testkit.Value(root.UserList(root.ctx, &pb.AuthUserListRequest{})).Users, "[alice root]")
	testkit.Same(t, "roles", testkit.Value(root.RoleList(root.ctx, &pb.AuthRoleListRequest{})).Roles, "[alice root]")
	testkit.Same(t, "its own roles", testkit.Value(alice.UserGet(alice.ctx, &pb.AuthUserGetRequest{Name: "alice"})).Roles, "[alice]")
	permissions := func(c caller, role string) (listed []string) {
		for _, p := range testkit.Value(c.RoleGet(c.ctx, &pb.AuthRoleGetRequest{Role: role})).Perm {
			listed = append(listed, fmt.Sprintf("%v %q %q", p.PermType, p.Key, p.RangeEnd))
		}
		return listed
	}
	testkit.Same(t, "its own role", permissions(alice, "alice"), `[READWRITE "a/" "a0" READ "r/" "r0" WRITE "w/" "w0"]`)
	testkit.Same(t, "root's", permissions(root, "root"), `[READWRITE "" "\x00"]`)
	testkit.Same(t, "refusals", []error{
		second(root.UserGet(root.ctx, &pb.AuthUserGetRequest{Name: "none"})), second(root.RoleGet(root.ctx, &pb.AuthRoleGetRequest{Role: "none"})),
		second(root.RoleGrantPermission(root.ctx, &pb.AuthRoleGrantPermissionRequest{Name: "alice"})),
		second(root.RoleGrantPermission(root.ctx, &pb.AuthRoleGrantPermissionRequest{Name: "alice", Perm: &authpb.Permission{PermType: 9, Key: []byte("k")}})),
	}, []error{rpctypes.ErrGRPCUserNotFound, rpctypes.ErrGRPCRoleNotFound, rpctypes.ErrGRPCPermissionNotGiven, rpctypes.ErrGRPCInvalidAuthMgmt})

	testkit.Value(root.UserRevokeRole(root.ctx, &pb.AuthUserRevokeRoleRequest{Name: "alice", Role: "alice"}))
	testkit.Same(t, "without the role", alice.put("a/1"), denied)
	testkit.Value(root.RoleDelete(root.ctx, &pb.AuthRoleDeleteRequest{Role: "alice"}))
	testkit.Value(root.UserDelete(root.ctx, &pb.AuthUserDeleteRequest{Name: "alice"}))
	root.addUser("alice")
	testkit.Same(t, "the token of an earlier user of the name", alice.put("a/1"), invalid)
}

func TestEtcdsClientLogsInAgainWhenItMust(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	ctx := g.nobody.ctx
	client := testkit.Value(clientv3.New(clientv3.Config{Endpoints: g.Endpoints(), Username: "alice", Password: "alice's password", Logger: zap.NewNop()}))
	defer func() { _ = client.Close() }()
	testkit.Value(g.root.UserChangePassword(g.root.ctx, &pb.AuthUserChangePasswordRequest{Name: "alice", Password: "alice's password"}))
	testkit.Same(t, "after its token has ended", []error{second(client.Put(ctx, "a/1", "")), second(client.Put(ctx, "b", ""))}, []error{nil, rpctypes.ErrPermissionDenied})
	testkit.Value(g.root.AuthDisable(g.root.ctx, &pb.AuthDisableRequest{}))
	testkit.Same(t, "once it is off", []error{second(client.Put(ctx, "b", "")), g.nobody.put("b")}, []error{nil, nil})
	testkit.Value(g.nobody.AuthEnable(ctx, &pb.AuthEnableRequest{}))
	testkit.Same(t, "once it is on again", []error{second(client.Put(ctx, "a/1", "")), g.root.put("b")}, []error{nil, invalid})
}

func TestOnlyTheRightPasswordLogsIn(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	root, failed := g.root, rpctypes.ErrGRPCAuthFailed
	try := func(user, text string) error {
		return second(g.nobody.Authenticate(g.nobody.ctx, &pb.AuthenticateRequest{Name: user, Password: text}))
	}
	hashed := base64.StdEncoding.EncodeToString(testkit.Value(password.Hash("hashed elsewhere", password.MinCost)).Hash)
	testkit.Value(root.UserAdd(root.ctx, &pb.AuthUserAddRequest{Name: "hashed", HashedPassword: hashed}))
	testkit.Value(root.UserAdd(root.ctx, &pb.AuthUserAddRequest{Name: "certified", Options: &authpb.UserAddOptions{NoPassword: true}}))
	testkit.Value(root.UserChangePassword(root.ctx, &pb.AuthUserChangePasswordRequest{Name: "certified", Password: "p"}))
	testkit.Value(root.UserChangePassword(root.ctx, &pb.AuthUserChangePasswordRequest{Name: "alice"}))
	testkit.Same(t, "wrong", []error{try("root", ""), try("none", ""), try("", ""), try("hashed", ""), try("alice", "")}, []error{failed, failed, failed, failed, failed})
	testkit.Same(t, "right", try("hashed", "hashed elsewhere"), nil)
	testkit.WantError(t, try("certified", "p"), "no password user")
	for _, r := range []*pb.AuthUserAddRequest{{Password: strings.Repeat("x", 73)}, {HashedPassword: "%"}, {HashedPassword: "cGxhaW4="}} {
		r.Name = "new"
		testkit.Same(t, "an unfit password", status.Code(second(root.UserAdd(root.ctx, r))), codes.InvalidArgument)
	}
}

func TestAGuesserIsSlowedAndLocksNobodyOut(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	try := func(source, text string) error {
		return memberError(second(g.server.Authenticator.Authenticate(g.nobody.ctx, member.Attempt{Source: source, User: "root", Password: text})))
	}
	testkit.Eventually(t, "a refusal", func() bool { return status.Code(try("guesser", "wrong")) == codes.ResourceExhausted })
	testkit.Same(t, "from elsewhere", try("owner", "root's password"), nil)

	from := func(addr net.Addr, forwarded ...string) string {
		return sourceOf(peer.NewContext(metadata.NewIncomingContext(t.Context(), metadata.MD{"x-forwarded-for": forwarded}), &peer.Peer{Addr: addr}))
	}
	testkit.Same(t, "sources", []string{
		from(&net.TCPAddr{IP: net.ParseIP("192.0.2.1"), Port: 5}, "192.0.2.9"), from(&net.TCPAddr{IP: net.ParseIP("2001:db8::7")}),
		from(bufconn.Listen(1).Addr(), "192.0.2.9", "192.0.2.8, 192.0.2.2"), from(&net.UnixAddr{Net: "unix", Name: "@"}),
	}, "[192.0.2.1 2001:db8::/64 192.0.2.2 local]")
}

func TestJSONTakesATokenAndProbesNeedNone(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	ctx := g.nobody.ctx
	var reply struct{ Token string }
	body := g.fetch(ctx, "/v3/auth/authenticate", `{"name":"alice","password":"alice's password"}`)
	testkit.Must(t, json.Unmarshal([]byte(strings.Replace(body, "200 {H,", "{", 1)), &reply))
	for header, want := range map[string]string{reply.Token: "200", "Bearer " + reply.Token: "200", "": "400", "forged": "401"} {
		for path, body := range map[string]string{"/v3/kv/put": `{"key":"YS8x"}`, "/v3/lock/unlock": `{"key":"YS8x"}`} {
			testkit.Same(t, path+" with "+header, g.fetch(ctx, path, body, "Authorization", header)[:3], want)
		}
	}
	testkit.Same(t, "another key", g.fetch(ctx, "/v3/kv/range", `{"key":"aw=="}`, "Authorization", reply.Token)[:3], "403")
	for _, path := range []string{"/health", "/health?serializable=true", "/livez", "/readyz", "/version", "/metrics"} {
		testkit.Same(t, path, g.fetch(ctx, path, "")[:3], "200")
	}
	testkit.Same(t, "gRPC's health", testkit.Value(healthpb.NewHealthClient(g.nobody.conn).Check(ctx, &healthpb.HealthCheckRequest{})).Status, "SERVING")
}

func TestATokenOutlastsARestart(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	for _, token := range guarded.tokens {
		testkit.Same(t, "a put", g.nobody.with(token).put("a/1"), nil)
	}
}

func TestATokenExpiresUnlessItIsInUse(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	// These logins are refreshed without the usual pause. Of the tokens that last, used is the first to expire.
	running, stop := context.WithCancel(g.nobody.ctx)
	logins, stopped := &calls.Logins{Member: hasty{g.server.Member.Port()}, Read: tokens.Simple{}.Read, Timeout: time.Minute, Mutex: g.server.Authenticator.Mutex}, make(chan struct{})
	logIn := func(seed auth.Seed, ttl time.Duration) string {
		logins.Life = auth.Life{TTL: ttl, Slides: true}
		testkit.Value(logins.LogIn(running, auth.Caller{User: "root", Generation: 2}, seed, auth.Seed{}))
		return testkit.Value(tokens.Simple{}.Spell(auth.Claims{Token: &seed}))
	}
	before := g.server.Member.Auth().Logins()
	brief, used := logIn(auth.Seed{1}, time.Millisecond), logIn(auth.Seed{2}, time.Minute)
	testkit.Eventually(t, "the expiry", func() bool { return g.server.Member.Auth().Logins() == before+1 })
	testkit.Same(t, "an expired token", g.nobody.with(brief).put("k"), invalid)

	go func() { logins.KeepAlive(running); close(stopped) }()
	defer func() { stop(); <-stopped }()
	awaitRefresh := func(use func()) {
		before, _ := g.server.Member.Auth().NextExpiry()
		use()
		testkit.Eventually(t, "a refresh", func() bool { after, _ := g.server.Member.Auth().NextExpiry(); return after > before })
	}
	var id calls.Identity
	awaitRefresh(func() { id = testkit.Value(logins.Identify(running, used)) })
	defer logins.Hold(id)()
	for range 3 {
		awaitRefresh(func() {})
	}
}

// hasty is a member whose every sleep is short.
type hasty struct{ calls.Member }

func (m hasty) Sleep(ctx calls.Context, _ time.Duration) error {
	return m.Member.Sleep(ctx, time.Millisecond)
}

const jwtKey = "the key of the members and the other signer"

func withJWT(t *testing.T) Config {
	file := t.TempDir() + "/key"
	testkit.Must(t, os.WriteFile(file, []byte(jwtKey), 0o600))
	form := testkit.Value(tokens.Parse("jwt,sign-method=HS256,priv-key="+file, 0, nil))
	return cheap(Config{Auth: Auth{AuthSettings: member.AuthSettings{Tokens: form}}})
}

func signedElsewhere(user string, revision uint64) string {
	return signedFor(time.Hour, user, revision)
}

func signedFor(life time.Duration, user string, revision uint64) string {
	claims := jwt.MapClaims{"username": user, "revision": revision, "exp": time.Now().Add(life).Unix()}
	return testkit.Value(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(jwtKey)))
}

// later is a member whose clock is two hours ahead.
type later struct{ calls.Member }

func (later) Now() time.Time { return time.Now().Add(2 * time.Hour) }

func TestAJWTHoldsUntilItExpiresOrThePasswordChanges(t *testing.T) {
	t.Parallel()
	g := startGuard(t, withJWT(t))
	foreign := g.nobody.with(signedElsewhere("alice", g.server.Member.Auth().Revision()))
	for _, c := range []caller{g.alice, foreign} {
		testkit.Same(t, "puts", []error{c.put("a/1"), c.put("b")}, []error{nil, denied})
		logins := &calls.Logins{Member: later{g.server.Member.Port()}, Read: g.server.Authenticator.Read, Mutex: g.server.Authenticator.Mutex}
		testkit.Same(t, "once it has expired", testkit.Value(logins.Identify(c.ctx, c.token)).Caller, auth.Impostor())
	}
	for _, token := range []string{signedElsewhere("root", 0), signedElsewhere("none", 99), signedElsewhere("", 99)} {
		testkit.Same(t, "one that names no present user", g.nobody.with(token).put("a/1"), invalid)
	}
	testkit.Value(g.root.UserChangePassword(g.root.ctx, &pb.AuthUserChangePasswordRequest{Name: "alice", Password: "new"}))
	testkit.Same(t, "after a new password", []error{g.alice.put("a/1"), foreign.put("a/1")}, []error{invalid, invalid})
}

func TestAnOpenStreamGetsNoNewWatcherOnceItsJWTHasExpired(t *testing.T) {
	t.Parallel()
	g := startGuard(t, withJWT(t))
	create := &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte("a/1")}}}
	brief := g.nobody.with(signedFor(1200*time.Millisecond, "alice", g.server.Member.Auth().Revision()))
	stream := testkit.Value(pb.NewWatchClient(brief.conn).Watch(brief.ctx))
	testkit.Eventually(t, "a watcher is refused", func() bool {
		testkit.Must(t, stream.Send(create))
		return testkit.Value(stream.Recv()).CancelReason == rpctypes.ErrGRPCInvalidAuthToken.Error()
	})
}

func TestAuthenticationCanBeKeptOn(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{Auth: Auth{KeepOn: "the port is open to all"}})
	testkit.WantError(t, second(g.root.AuthDisable(g.root.ctx, &pb.AuthDisableRequest{})), "synod: authentication must stay on: the port is open to all")
	testkit.Same(t, "a put", g.nobody.put("k"), anonymous)
}

// impatient is a member whose every sleep is over at once.
type impatient struct{ calls.Member }

func (impatient) Sleep(calls.Context, time.Duration) error { return nil }

func TestVersion1HasNoUsersAndSaysWhy(t *testing.T) {
	t.Parallel()
	ctx, nodeCfg := context.WithoutCancel(testkit.Bounded(t)), aloneIn(t.TempDir())
	nodeCfg.HoldVersion = true
	m := startMember(ctx, t, nodeCfg, Config{})
	call := m.server.Call(ctx)
	call.Member = impatient{call.Member}
	testkit.WantError(t, memberError(second(call.Administer(auth.AddRole{Name: "r"}))), "without --hold-version")
	testkit.Same(t, "what needs no change", []error{second(m.AuthDisable(ctx)), second(m.UserList(ctx))}, []error{nil, nil})
	named := testkit.Value(clientv3.New(clientv3.Config{Endpoints: m.Endpoints(), Username: "root", Password: "any", Logger: zap.NewNop()}))
	defer func() { _ = named.Close() }()
	testkit.Same(t, "a client with a user name", second(named.Put(ctx, "k", "v")), nil)
}

func TestTellingThatNobodyCallsAllocatesNothing(t *testing.T) {
	m := startMember(context.WithoutCancel(t.Context()), t, aloneIn(t.TempDir()), Config{Auth: Auth{CertificateNames: true}})
	ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("user-agent", "test"))
	allocations := testing.AllocsPerRun(1000, func() { testkit.Value(m.server.admitCaller(ctx, pb.KV_Put_FullMethodName, false)) })
	testkit.Same(t, "allocations", allocations, 0)
}

// startOn runs a cluster of an engine, with TLS between its members.
func startOn(t *testing.T, engine string, size int, cfg Config) (context.Context, []testMember) {
	cfg.RequestTimeout = time.Minute
	ctx, certs := context.WithoutCancel(testkit.Bounded(t)), t.TempDir()
	var peers []synod.Peer
	var listeners []net.Listener
	for i := range size {
		listeners = append(listeners, listen())
		peers = append(peers, synod.Peer{Name: fmt.Sprint("n", i+1), Addr: listeners[i].Addr().String()})
		testkit.Value(pki.Make(certs, []pki.Holder{{Name: peers[i].Name, Hosts: []string{"127.0.0.1"}}}, time.Now()))
	}
	var members []testMember
	for i, p := range peers {
		nodeCfg := synod.Config{
			Name: p.Name, Dir: t.TempDir(), Engine: engine, Peers: peers, Listeners: listeners[i : i+1],
			TLS: testkit.Value(synod.LoadTLS(certs, p.Name)), ElectionTimeout: 150 * time.Millisecond,
		}
		if engine == "pbft" {
			nodeCfg.Writers = []string{synod.AllWriters}
		}
		members = append(members, startMember(ctx, t, nodeCfg, cfg, member.Maintenance{KeepFor: 100 * time.Millisecond}))
	}
	return ctx, members
}

// checkEveryMember tries a new token of the first member's at each of the others.
func (g guard) checkEveryMember(t *testing.T, others []testMember) {
	for _, m := range others {
		nobody := connect(g.nobody.ctx, t, m.Endpoints()[0], nil)
		alice := nobody.with(g.nobody.logIn("alice").token)
		testkit.Same(t, "calls", []error{alice.put("a/1", alice.lease()), second(alice.get("a/1")), alice.put("b"), nobody.put("b")}, []error{nil, nil, denied, anonymous})
	}
	testkit.Eventually(t, "a compaction by the members themselves", func() bool { return g.server.Member.LocalView().Compacted() > 1 })
}

func TestATokenWorksOnEveryMember(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"raft", "paxos"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			ctx, members := startOn(t, engine, 3, cheap(Config{}))
			guardOf(ctx, t, members[0]).checkEveryMember(t, members[1:])
		})
	}
}

func TestAPBFTVoterActsOnlyForThoseWhoCameToIt(t *testing.T) {
	t.Parallel()
	ctx, members := startOn(t, "pbft", 4, withJWT(t))
	g, traitor := guardOf(ctx, t, members[0]), members[3]
	g.checkEveryMember(t, members[1:3])

	propose := func(req store.Request) error {
		return second(calls.ResultOf(traitor.node.Propose(ctx, store.Encode(req))))
	}
	put, state := &store.Put{Key: []byte("a/1")}, g.server.Member.Auth()
	asRoot, asAlice := &store.As{Caller: state.User("root").Caller(), Request: put}, &store.As{Caller: state.User("alice").Caller(), Request: put}
	login := &store.LogIn{Login: auth.Login{Caller: asRoot.Caller, Token: auth.Prove(auth.Seed{1}, traitor.server.Member.Port().Origin())}}
	testkit.Same(t, "forgeries", []error{propose(put), propose(asRoot), propose(asAlice), propose(login), propose(&store.Own{Request: &store.SetQuota{Bytes: 1}})},
		[]error{auth.ErrAnonymous, auth.ErrInvalidToken, auth.ErrInvalidToken, auth.ErrWrongPassword, store.ErrNotCarried})

	testkit.Must(t, connect(ctx, t, traitor.Endpoints()[0], nil).with(g.alice.token).put("a/1"))
	testkit.Same(t, "once alice has sent it her token", []error{propose(asAlice), propose(asRoot)}, []error{nil, auth.ErrInvalidToken})

	minted := g.nobody.with(signedElsewhere("root", state.Revision()))
	testkit.Must(t, second(minted.get("a/1")))
	testkit.WantError(t, minted.put("a/1"), "allows only reads")

	hash := base64.StdEncoding.EncodeToString(state.User("alice").Secret.Hash)
	testkit.Value(g.root.UserChangePassword(g.root.ctx, &pb.AuthUserChangePasswordRequest{Name: "alice", HashedPassword: hash}))
	testkit.WantError(t, second(g.nobody.Authenticate(ctx, &pb.AuthenticateRequest{Name: "alice", Password: "alice's password"})), "set the password again")
}

func TestRootCanLogInAtAMemberInQuarantine(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	alarm := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT, MemberID: g.node.Status().Self.ID}
	testkit.Must(t, g.root.call(pb.Maintenance_Alarm_FullMethodName, alarm))
	testkit.Eventually(t, "the quarantine", func() bool { return inQuarantine(second(g.root.get("k"))) })
	alarm.Action = pb.AlarmRequest_DEACTIVATE
	testkit.Must(t, g.nobody.logIn("root").call(pb.Maintenance_Alarm_FullMethodName, alarm))
	testkit.Eventually(t, "its end", func() bool { return g.root.put("k") == nil })
}
