package etcdapi

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestAMemberWithoutItsDataTakesNoCertificateForAnonymous(t *testing.T) {
	t.Parallel()
	ctx, saved := bounded(t), store.New()
	saved.UseAuth(testkit.Value(auth.RootAlone(auth.Secret{}).Apply(auth.AddUser{Name: "member:n"}, auth.GrantRole{User: "member:n", Role: auth.Root})))
	listeners := []net.Listener{listen(), listen()}
	peers := []synod.Peer{{Name: "n1", Addr: listeners[0].Addr().String()}, {Name: "n2", Addr: listeners[1].Addr().String()}}
	startRestored := func(i int) testMember {
		cfg := synod.Config{Name: peers[i].Name, Dir: t.TempDir(), Peers: peers, Listeners: listeners[i : i+1], ElectionTimeout: 150 * time.Millisecond}
		testkit.Must(t, synod.Restore(cfg.Dir, synod.Seed{State: saved.View()}))
		patient := member.Limits{RequestTimeout: time.Minute, NoLeaderTimeout: time.Minute}
		return startMember(ctx, t, cfg, Config{Limits: patient, Auth: Auth{CertificateNames: true}})
	}

	m := startRestored(0)
	addr, config := m.serveTLS(ctx, t, m.server.Serve)
	c, results := connect(ctx, t, addr, config), make(chan error, 3)
	go func() { results <- c.put("k") }()
	go func() { results <- second(c.get("k")) }()
	go func() { results <- second(c.UserList(ctx, &pb.AuthUserListRequest{})) }()
	testkit.Eventually(t, "the calls waiting", func() bool { return m.server.gate.InProgress(admission.Call).Count == 3 })
	startRestored(1)
	testkit.Same(t, "results", []error{<-results, <-results, <-results}, []error{nil, nil, nil})
}

func TestAMembersCertificateIsNotTheUserOfItsName(t *testing.T) {
	t.Parallel()
	both, client := []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	own := testkit.Value(testkit.Value(pki.NewAuthority(pki.NewKey(), time.Now())).Issue(pki.Holder{Name: "n"}, pki.NewKey(), time.Now())).Leaf.Issuer
	other, m := pkix.Name{CommonName: "etcd-ca"}, startMember(bounded(t), t, aloneIn(t.TempDir()), Config{})
	for _, c := range []struct {
		what     string
		issuer   pkix.Name
		usages   []x509.ExtKeyUsage
		certsDir bool
		want     string
	}{
		{"a member's by synod certs", own, both, false, "member:root"},
		{"a client's by synod certs", own, client, true, "root"},
		{"a member's by another CA", other, both, true, "member:root"},
		{"one that is good for anything", other, nil, true, "member:root"},
		{"a server's under etcd's flags", other, both, false, "root"},
	} {
		leaf := &x509.Certificate{Subject: pkix.Name{CommonName: auth.Root}, Issuer: c.issuer, ExtKeyUsage: c.usages}
		info := credentials.TLSInfo{State: tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{leaf}}}}
		s := &backend{Session: m.server.Session, cfg: Config{Auth: Auth{CertificateNames: true, NamedMembers: c.certsDir}}}
		testkit.Same(t, c.what, testkit.Value(s.identify(peer.NewContext(t.Context(), &peer.Peer{AuthInfo: connInfo{TLSInfo: info}}))).User, c.want)
	}
}

func TestAGuesserWithNoAddressCannotClaimOne(t *testing.T) {
	t.Parallel()
	g, claimed := startGuard(t, Config{}), 0
	testkit.Eventually(t, "a refusal", func() bool {
		r := httptest.NewRequestWithContext(g.nobody.ctx, http.MethodPost, "/v3/auth/authenticate", strings.NewReader(`{"name":"root"}`))
		claimed++
		r.RemoteAddr = "@" // as on a Unix socket
		r.Header.Set("X-Forwarded-For", "2001:db8:"+strconv.Itoa(claimed)+"::1")
		r.Header.Set("Grpc-Metadata-X-Forwarded-For", r.Header.Get("X-Forwarded-For"))
		w := httptest.NewRecorder()
		g.server.gateway.ServeHTTP(w, r)
		return w.Code == http.StatusTooManyRequests
	})
}

func TestAStreamIsGivenNoPaddingToHold(t *testing.T) {
	t.Parallel()
	want, got := &pb.LeaseKeepAliveRequest{ID: 7}, new(pb.LeaseKeepAliveRequest)
	padded := protowire.AppendBytes(protowire.AppendTag(testkit.Value(proto.Marshal(want)), 99, protowire.BytesType), make([]byte, 1000))
	testkit.Must(t, newCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(padded)}, got))
	testkit.Same(t, "a keepalive's id and size", []any{got.ID, proto.Size(got)}, []any{7, proto.Size(want)})

	g := &gateway{running: t.Context(), maxBodyBytes: 1000}
	for message, kept := range map[string]string{" \t\r\n": "", "\n{ } \n": "{ }"} {
		text, refund, err := g.readRequests(httptest.NewRequest(http.MethodPost, watchPath, nil), body{Reader: strings.NewReader(message)})
		refund()
		testkit.Same(t, "a WebSocket's message", []any{string(text), err}, []any{kept, nil})
	}
}
