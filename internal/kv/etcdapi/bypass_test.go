package etcdapi

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/synod/synod/internal/base/pki"
	cpb "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/oncewire"
	"github.com/synod/synod/internal/testing/testkit"
)

// The tests in this file try the ways round access control that etcd has had, and their like in Synod's own calls.

func (m testMember) methods() (names []string) {
	for service, info := range m.server.grpc.GetServiceInfo() {
		for _, method := range info.Methods {
			names = append(names, "/"+service+"/"+method.Name)
		}
	}
	return names
}

// As in GHSA-q8m4-xhhv-38mg, where MemberList, Alarm, the lease calls and Compact asked for no user.
func TestEveryMethodRefusesWhoeverIsNotLoggedIn(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	for _, method := range g.methods() {
		open := strings.HasPrefix(method, "/grpc.health.") || strings.HasSuffix(method, "/Authenticate") || strings.HasSuffix(method, "/AuthStatus")
		if open || method == pb.Watch_Watch_FullMethodName {
			continue
		}
		got := []error{g.nobody.call(method, new(emptypb.Empty)), g.nobody.with("forged").call(method, new(emptypb.Empty))}
		testkit.Same(t, method, got, []error{anonymous, invalid})
	}
	testkit.Same(t, "watches", []string{g.nobody.watch("a/", nil)().CancelReason, g.nobody.with("forged").watch("a/", nil)().CancelReason}, []error{anonymous, invalid})
}

func TestEveryMethodIsClassified(t *testing.T) {
	ctx := context.WithoutCancel(t.Context())
	m := startMember(ctx, t, aloneIn(t.TempDir()), Config{})
	served := m.methods()
	for method, name := range oncewire.Writes {
		served[slices.Index(served, "/"+oncewire.Service+"/"+name)] = method
	}
	for _, method := range served {
		testkit.Same(t, method, second(m.server.admitCaller(ctx, method, false)), nil)
	}
	testkit.Same(t, "classified methods", len(needs)+len(openMethods), len(served)-len(oncewire.Writes))
	testkit.Same(t, "another", second(m.server.admitCaller(ctx, "/etcdserverpb.KV/New", false)), errUnclassified)
}

func TestOnlyRootAdministers(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	for _, method := range g.methods() {
		service, name, _ := strings.Cut(method[strings.Index(method, ".")+1:], "/")
		forAll := slices.Contains([]string{"MemberList", "Status", "Alarm", "Authenticate", "AuthStatus"}, name)
		if !forAll && (name == "Compact" || slices.Contains([]string{"Auth", "Cluster", "Maintenance", "Members"}, service)) {
			testkit.Same(t, method, g.alice.call(method, new(emptypb.Empty)), denied)
		}
	}
	for _, method := range []string{pb.Cluster_MemberList_FullMethodName, pb.Maintenance_Status_FullMethodName, pb.Maintenance_Alarm_FullMethodName} {
		testkit.Same(t, method, g.alice.call(method, new(emptypb.Empty)), nil)
	}
	for _, alarm := range []pb.AlarmType{pb.AlarmType_NONE, pb.AlarmType_CORRUPT} {
		raise := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: alarm}
		testkit.Same(t, "raising an alarm", g.alice.call(pb.Maintenance_Alarm_FullMethodName, raise), denied)
	}
	for _, method := range []string{pb.Maintenance_Snapshot_FullMethodName, pb.Maintenance_HashKV_FullMethodName, pb.Maintenance_Defragment_FullMethodName} {
		testkit.Same(t, "root's "+method, g.root.call(method, new(emptypb.Empty)), nil)
	}
}

// A member that lags admits a caller by what it knows. So each call must ask again, of the state that it acts on.
func TestCallsThatPassTheTableAreStillChecked(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	ctx, s := g.nobody.ctx, g.server.backend
	cluster, upkeep, kv := clusterService{backend: s}, maintenanceService{backend: s}, newKVService(s)
	_, _, backup := s.ViewToBackUp(ctx, true)
	for what, err := range map[string]error{
		"get":          second(kv.Range(ctx, &pb.RangeRequest{Key: []byte("k"), Serializable: true})),
		"range":        second(kv.Range(ctx, &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l")})),
		"put":          second(kv.Put(ctx, &pb.PutRequest{Key: []byte("k")})),
		"time to live": second(leaseService{backend: s}.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{})),
		"list":         second(cluster.MemberList(ctx, &pb.MemberListRequest{Linearizable: true})),
		"add":          second(cluster.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{g.Endpoints()[0]}})),
		"remove":       second(cluster.MemberRemove(ctx, &pb.MemberRemoveRequest{})),
		"change":       second(cluster.change(ctx, wrapperspb.Bytes([]byte("{}")))),
		"move leader":  second(upkeep.MoveLeader(ctx, &pb.MoveLeaderRequest{})),
		"hash":         second(upkeep.Hash(ctx, &pb.HashRequest{})),
		"defragment":   second(upkeep.Defragment(ctx, &pb.DefragmentRequest{})),
		"alarms":       second(upkeep.Alarm(ctx, &pb.AlarmRequest{})),
		"users":        second(authService{backend: s}.UserList(ctx, &pb.AuthUserListRequest{})),
		"backup":       memberError(backup),
	} {
		testkit.Same(t, what, err, anonymous)
	}
}

func putOp(r *pb.PutRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: r}}
}

// transact runs an operation in a transaction, and again in either branch of a nested one.
func (c caller) transact(op *pb.RequestOp) (errs []error) {
	nest := func(r *pb.TxnRequest) *pb.TxnRequest {
		return &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestTxn{RequestTxn: r}}}}
	}
	then, otherwise := &pb.TxnRequest{Success: []*pb.RequestOp{op}}, &pb.TxnRequest{Failure: []*pb.RequestOp{op}}
	for _, r := range []*pb.TxnRequest{then, nest(then), nest(nest(otherwise))} {
		errs = append(errs, second(c.Txn(c.ctx, r)))
	}
	return errs
}

var alwaysDenied, neverDenied = []error{denied, denied, denied}, make([]error, 3)

// As in GHSA-rfx7-8w68-q57q.
func TestANestedTxnReachesNoOtherKeys(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	for key, want := range map[string][]error{"a/1": neverDenied, "secret": alwaysDenied} {
		for _, op := range []*pb.RequestOp{
			putOp(&pb.PutRequest{Key: []byte(key)}),
			{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: []byte(key)}}},
			{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte(key)}}},
			{Request: &pb.RequestOp_RequestTxn{RequestTxn: &pb.TxnRequest{Compare: []*pb.Compare{{Key: []byte(key)}}}}},
		} {
			testkit.Same(t, op.String(), g.alice.transact(op), want)
		}
	}
}

// As in GHSA-x35m-3gp4-4fh5.
func TestAPutInATxnShowsNoPreviousValueAndJoinsNoForeignLease(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	foreign := g.root.lease()
	testkit.Must(t, g.root.put("secret", foreign), g.root.put("w/1"))
	testkit.Same(t, "plain", g.alice.transact(putOp(&pb.PutRequest{Key: []byte("w/1"), Lease: g.alice.lease()})), neverDenied)
	testkit.Same(t, "prev_kv", g.alice.transact(putOp(&pb.PutRequest{Key: []byte("w/1"), PrevKv: true})), alwaysDenied)
	testkit.Same(t, "lease", g.alice.transact(putOp(&pb.PutRequest{Key: []byte("a/1"), Lease: foreign})), alwaysDenied)
	testkit.Same(t, "a deletion's prev_kv", second(g.alice.DeleteRange(g.alice.ctx, &pb.DeleteRangeRequest{Key: []byte("w/1"), PrevKv: true})), denied)
}

// As in GHSA-xg4h-6gfc-h4m8.
func TestARightToOneKeyGivesNothingFromThatKeyOn(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	g.root.allow("alice", authpb.Permission_READWRITE, "k")
	onward := &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte{0}}
	refused := g.alice.watch("k", []byte{0})()
	testkit.Same(t, "the watch", []any{refused.WatchId, refused.Created, refused.Canceled, refused.CancelReason}, []any{-1, true, true, denied})
	testkit.Same(t, "that of the key alone", g.alice.watch("k", nil)().Canceled, false)
	for _, method := range []string{pb.KV_Range_FullMethodName, pb.KV_RangeStream_FullMethodName, pb.KV_DeleteRange_FullMethodName} {
		testkit.Same(t, method, g.alice.call(method, onward), denied)
	}
}

// As in GHSA-3p4g-rcw5-8298, and for the other calls that reach keys through a lease.
func TestALeaseNeitherShowsNorEndsNorKeepsForeignKeys(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	own, foreign, c := g.alice.lease(), g.root.lease(), g.alice
	testkit.Must(t, c.put("a/1", own), second(c.LeaseLeases(c.ctx, &pb.LeaseLeasesRequest{})), g.root.put("secret", foreign))
	testkit.Same(t, "its own keys", len(testkit.Value(c.LeaseTimeToLive(c.ctx, &pb.LeaseTimeToLiveRequest{ID: own, Keys: true})).Keys), 1)
	testkit.Same(t, "the time alone", second(c.LeaseTimeToLive(c.ctx, &pb.LeaseTimeToLiveRequest{ID: foreign})), nil)
	testkit.Same(t, "keys, list and revocation", []error{
		second(c.LeaseTimeToLive(c.ctx, &pb.LeaseTimeToLiveRequest{ID: foreign, Keys: true})),
		second(c.LeaseLeases(c.ctx, &pb.LeaseLeasesRequest{})), second(c.LeaseRevoke(c.ctx, &pb.LeaseRevokeRequest{ID: foreign})),
	}, alwaysDenied)

	stream := testkit.Value(c.LeaseKeepAlive(c.ctx))
	for _, id := range []int64{own, own, own, foreign} {
		testkit.Must(t, stream.Send(&pb.LeaseKeepAliveRequest{ID: id}))
	}
	for range 3 {
		testkit.Same(t, "a renewal before the forbidden one", testkit.Value(stream.Recv()).TTL, 600)
	}
	testkit.Same(t, "the end of the stream", second(stream.Recv()), denied)
}

// As in CVE-2018-16886.
func TestACertificateNamesAUserButNeverThroughAGateway(t *testing.T) {
	t.Parallel()
	dir, ca := t.TempDir(), x509.NewCertPool()
	testkit.Value(pki.Make(dir, []pki.Holder{{Name: "n", Hosts: []string{"127.0.0.1"}}, {Name: "root"}, {Name: "probe"}}, time.Now()))
	ca.AppendCertsFromPEM(testkit.Value(os.ReadFile(pki.CAFile(dir))))
	as := func(name string) *tls.Config {
		pair := testkit.Value(pki.LoadPair(pki.CertFile(dir, name), pki.KeyFile(dir, name)))
		return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: ca, ClientCAs: ca, ClientAuth: tls.RequireAndVerifyClientCert}
	}
	serve := func(g guard) string {
		config := as("n")
		config.NextProtos = []string{"http/1.1", "h2"}
		return g.alsoServe(g.nobody.ctx, t, g.server.Serve, tls.NewListener(listen(), config))
	}
	g, unnamed := startGuard(t, Config{Auth: Auth{CertificateNames: true}}), startGuard(t, Config{})
	ctx, addr := g.nobody.ctx, serve(g)
	root, probe := connect(ctx, t, addr, as("root")), connect(ctx, t, addr, as("probe"))
	testkit.Same(t, "by name", []error{root.put("secret"), second(root.get("secret"))}, []error{nil, nil})
	testkit.Same(t, "a token comes first", []error{root.logIn("alice").put("secret"), root.with("forged").put("secret")}, []error{denied, invalid})
	testkit.Same(t, "a name that is no user's", []error{second(probe.get("health")), probe.call(pb.Maintenance_Alarm_FullMethodName, new(emptypb.Empty))}, []error{denied, nil})
	testkit.Same(t, "unless names are to count", connect(ctx, t, serve(unnamed), as("root")).put("secret"), anonymous)

	root.ctx = metadata.AppendToOutgoingContext(ctx, "grpcgateway-accept", "*/*")
	testkit.Same(t, "a gateway elsewhere", root.put("secret"), anonymous)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: as("root"), DisableKeepAlives: true}}
	reply := testkit.Value(fetch(ctx, client, "https://"+addr+"/v3/kv/range", `{"key":"aw=="}`))
	testkit.Same(t, reply, strings.Contains(reply, "user name is empty"), true)
}

func TestATagGivesNoReplyThatItsSenderMayNotRead(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	testkit.Must(t, g.root.put("w/1"))
	issued := new(wrapperspb.BytesValue)
	testkit.Must(t, g.alice.conn.Invoke(g.alice.ctx, ticketMethod, new(emptypb.Empty), issued))
	ticket, _ := oncewire.Decode[oncewire.Ticket](issued.Value)
	send := func(c caller, turn uint64, prevKV bool) (*pb.PutResponse, error) {
		ctx := metadata.AppendToOutgoingContext(c.ctx, oncewire.TagKey, string(oncewire.Encode(oncewire.Tag{Ticket: ticket, Turn: turn})))
		reply := new(pb.PutResponse)
		return reply, c.conn.Invoke(ctx, "/"+oncewire.Service+"/Put", &pb.PutRequest{Key: []byte("w/1"), PrevKv: prevKV}, reply)
	}
	first := testkit.Value(send(g.alice, 1, false)).Header.Revision
	testkit.Same(t, "a retry under a new token", testkit.Value(send(g.alice.logIn("alice"), 1, false)).Header.Revision, first)
	testkit.Same(t, "the same put, asking for more", second(send(g.alice, 1, true)), oncewire.ErrTagVoid)
	testkit.Value(send(g.root, 2, true))
	testkit.Same(t, "another user's result", []error{second(send(g.alice, 2, true)), second(send(g.nobody, 2, true))}, []error{oncewire.ErrTagVoid, anonymous})
}

func TestWatchesEndWithTheirRight(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	lost, kept := g.alice.watch("r/", endOf("r/")), g.alice.watch("a/", endOf("a/"))
	testkit.Same(t, "created", []bool{lost().Created, kept().Created}, "[true true]")
	g.root.forbid("alice", "r/")
	testkit.Must(t, g.root.put("r/1"), g.root.put("a/1"))
	end := lost()
	testkit.Same(t, "the end", []any{len(end.Events), end.Canceled, end.CancelReason}, []any{0, true, denied})
	testkit.Same(t, "the other's events", len(kept().Events), 1)
	testkit.Value(g.root.UserChangePassword(g.root.ctx, &pb.AuthUserChangePasswordRequest{Name: "alice", Password: "new"}))
	testkit.Same(t, "after a new password", kept().CancelReason, invalid)

	testkit.Value(g.root.AuthDisable(g.root.ctx, &pb.AuthDisableRequest{}))
	early := g.nobody.watch("secret", nil)
	testkit.Same(t, "refused while it is off", early().Canceled, false)
	testkit.Value(g.nobody.AuthEnable(g.nobody.ctx, &pb.AuthEnableRequest{}))
	testkit.Same(t, "once it is on", early().CancelReason, anonymous)
}

func TestARangeStreamEndsWithItsRight(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{})
	for i := range 2 * firstChunk {
		testkit.Must(t, g.root.put(fmt.Sprint("r/", i)))
	}
	id := testkit.Value(g.server.Authenticator.Identify(g.alice.ctx, g.alice.token))
	keys := 0
	err := newKVService(g.server.backend).RangeStream(member.WithIdentity(g.nobody.ctx, id), &pb.RangeRequest{Key: []byte("r/"), RangeEnd: endOf("r/")}, func(reply *encoded) error {
		var chunk pb.RangeStreamResponse
		testkit.Must(t, proto.Unmarshal(reply.parts.Materialize(), &chunk))
		keys += len(chunk.RangeResponse.Kvs)
		g.root.forbid("alice", "r/")
		return nil
	})
	testkit.Same(t, "its end", []any{err, keys}, []any{denied, firstChunk})
}

func TestAWaiterThatLosesItsRightLeavesTheQueue(t *testing.T) {
	t.Parallel()
	const lock = "/" + lockService + "/Lock"
	g := startGuard(t, Config{})
	length := func(queue string) int64 { return testkit.Value(g.root.get(queue)).Count }
	for _, name := range []string{"r", "w"} {
		testkit.Same(t, "with half of the right", []any{g.alice.call(lock, &cpb.LockRequest{Name: []byte(name)}), length(name + "/")}, []any{denied, 0})
	}
	testkit.Must(t, g.root.call(lock, &cpb.LockRequest{Name: []byte("a")}))
	for _, left := range []authpb.Permission_Type{authpb.Permission_READ, authpb.Permission_WRITE} {
		g.root.allow("alice", authpb.Permission_READWRITE, "a/")
		waiter := g.alice.open(lock, &cpb.LockRequest{Name: []byte("a")})
		testkit.Eventually(t, "the waiter's key", func() bool { return length("a/") == 2 })
		g.root.allow("alice", left, "a/")
		testkit.Same(t, fmt.Sprint("left with ", left), []any{waiter.RecvMsg(new(cpb.LockResponse)), length("a/")}, []any{denied, 1})
	}
}

func TestElectionsNeedTheRightToTheirKeys(t *testing.T) {
	t.Parallel()
	const election = "/" + electionService + "/"
	g, elected, name := startGuard(t, Config{}), new(cpb.CampaignResponse), &cpb.LeaderRequest{Name: []byte("r")}
	testkit.Must(t, g.root.conn.Invoke(g.root.ctx, election+"Campaign", &cpb.CampaignRequest{Name: name.Name}, elected))
	testkit.Same(t, "deposing another's leader", []error{
		g.alice.call(election+"Proclaim", &cpb.ProclaimRequest{Leader: elected.Leader}), g.alice.call(election+"Resign", &cpb.ResignRequest{Leader: elected.Leader}),
		g.alice.call("/"+lockService+"/Unlock", &cpb.UnlockRequest{Key: elected.Leader.Key}),
	}, alwaysDenied)

	observer := g.alice.open(election+"Observe", name)
	testkit.Must(t, observer.RecvMsg(new(cpb.LeaderResponse)))
	g.root.forbid("alice", "r/")
	testkit.Must(t, g.root.call(election+"Proclaim", &cpb.ProclaimRequest{Leader: elected.Leader, Value: []byte("secret")}))
	testkit.Same(t, "looking", []error{observer.RecvMsg(new(cpb.LeaderResponse)), g.alice.call(election+"Observe", name), g.alice.call(election+"Leader", name)}, alwaysDenied)
}

// As in CVE-2021-28235, where a password could be read from a page of traces.
func TestNoPasswordOrTokenIsLoggedOrStored(t *testing.T) {
	t.Parallel()
	log := new(testkit.Log)
	g := startGuard(t, Config{Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	ctx := g.nobody.ctx
	g.root.addUser("bob")
	testkit.Must(t, g.alice.put("a/1"))
	for _, r := range []*pb.AuthenticateRequest{{Name: "alice", Password: "a mistyped password"}, {Name: "a misplaced password"}} {
		testkit.Same(t, "refused", second(g.nobody.Authenticate(ctx, r)) != nil, true)
	}
	seen := []string{log.String(), g.fetch(ctx, "/metrics", "")}
	for _, file := range filesIn(g.dir) {
		seen = append(seen, string(file.Data))
	}
	all := strings.Join(seen, "\n")
	testkit.Same(t, "the log and the journal were read", []bool{strings.Contains(all, "refused a password"), strings.Contains(all, string(g.server.Member.Auth().User("bob").Secret.Hash))}, "[true true]")
	claims, _ := g.server.Authenticator.Read(g.alice.token)
	for _, secret := range []string{"'s password", "mistyped", "misplaced", g.alice.token, string(claims.Token[:])} {
		testkit.Same(t, fmt.Sprintf("%q is there", secret), strings.Contains(all, secret), false)
	}
	testkit.Same(t, "a hash is in the log", strings.Contains(log.String(), "$2a$"), false)
}
