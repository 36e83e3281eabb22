package manager

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/internal/topology/wiring"
	"github.com/synod/synod/topology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ring = `digraph { edge [label="right"]; a -> b -> c -> a }`

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func drawn(t *testing.T, dot string) (wiring.Plan, error) {
	g, err := topology.ReadDOT(strings.NewReader(dot))
	testkit.Must(t, err)
	return PlanOf(g)
}

func static(t *testing.T, dot string) wiring.Plan {
	plan, err := drawn(t, dot)
	testkit.Must(t, err)
	return plan
}

// listen chooses, for no address, one that stays free while its server is down.
func listen(t *testing.T, addr string) net.Listener {
	port := testcluster.Ports(t, 1)
	l, err := net.Listen("tcp", cmp.Or(addr, testcluster.Loopback(port)))
	testkit.Must(t, err)
	return l
}

func serve(t *testing.T, addr string, cfg ServerConfig) *Server {
	cfg.Listener = listen(t, addr)
	s, err := Serve(t.Context(), cfg)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, s.Close()) })
	return s
}

func tryJoin(t *testing.T, s *Server, port int, cfg Config) (*Client, error) {
	cfg.Manager, cfg.Addr = s.Addr(), cmp.Or(cfg.Addr, fmt.Sprint(":", port))
	c, err := Join(patient(t), cfg)
	if err == nil {
		t.Cleanup(c.Close)
	}
	return c, err
}

// join adds a node that claims a port, and never opens it.
func join(t *testing.T, s *Server, port int, cfg Config) *Client {
	t.Helper()
	c, err := tryJoin(t, s, port, cfg)
	testkit.Must(t, err)
	return c
}

func summary(v wiring.View) string {
	text := v.Name
	for _, n := range v.Neighbours {
		text += fmt.Sprintf(" %s=%s%s", n.Label, n.Name, strings.TrimPrefix(n.Addr, "127.0.0.1"))
	}
	if !v.Started {
		text += fmt.Sprint(" missing ", v.Missing)
	}
	return text
}

func sees(t *testing.T, c *Client, want string) {
	t.Helper()
	if v, err := c.Await(patient(t), func(v wiring.View) bool { return summary(v) == want }); err != nil {
		t.Fatalf("the node sees %q, want %q: %v", summary(v), want, err)
	}
}

func TestPlanOf(t *testing.T) {
	for dot, want := range map[string]string{
		`digraph { a -> b [label=" up "]; b -> a }`:           "[{0 1 up} {1 0 a}]",
		`graph { a -- b; b -- a; b -- c [label=wan] }`:        "[{0 1 b} {1 0 a} {1 2 wan} {2 1 wan}]",
		`digraph { a -> a [label=me]; a -> a [label=right] }`: "[{0 0 me} {0 0 right}]",
	} {
		if got := fmt.Sprint(static(t, dot).Edges); got != want {
			t.Errorf("%s gives %s, want %s", dot, got, want)
		}
	}
	_, err := drawn(t, `digraph { a -> {b c} [label=next] }`)
	expectError(t, err, `node "a" would know both "b" and "c" as "next"`)
	_, err = drawn(t, `digraph { a -> b; a -> c [label=b] }`)
	expectError(t, err, `both "b" and "c" as "b"`)
}

func TestStatic(t *testing.T) {
	t.Parallel()
	s := serve(t, "", ServerConfig{Plan: static(t, ring), Silence: MaxSilence})
	a, c := join(t, s, 1, Config{}), join(t, s, 3, Config{Name: "c"})
	sees(t, a, "a right=b missing 1")
	b := join(t, s, 2, Config{})
	sees(t, a, "a right=b:2")
	sees(t, c, "c right=a:1")
	if v, _ := b.View(); len(v.Inbound) != 1 || v.Inbound[0] != (wiring.Peer{Name: "a", Addr: "127.0.0.1:1"}) {
		t.Errorf("b is pointed at by %v", v.Inbound)
	}

	_, err := tryJoin(t, s, 4, Config{})
	if expectError(t, err, "a node too many"); !errors.Is(err, wiring.ErrTaken) {
		t.Errorf("%v does not match ErrTaken", err)
	}
	testkit.Must(t, b.Leave(patient(t)))
	sees(t, a, "a right=b")
	sees(t, join(t, s, 4, Config{}), "b right=c:3")
	sees(t, a, "a right=b:4")
}

func TestARestartRenamesNobody(t *testing.T) {
	t.Parallel()
	cfg := ServerConfig{Plan: static(t, ring), Dir: t.TempDir(), Silence: MaxSilence}
	s := serve(t, "", cfg)
	a, b, c := join(t, s, 1, Config{}), join(t, s, 2, Config{Token: "two"}), join(t, s, 3, Config{Token: "three"})
	sees(t, a, "a right=b:2")
	testkit.Must(t, s.Close())
	b.Close()
	c.Close()

	changed := cfg
	changed.Plan, changed.Listener = static(t, `digraph { a -> b -> c }`), listen(t, "")
	if _, err := Serve(t.Context(), changed); !errors.Is(err, wiring.ErrChanged) {
		t.Errorf("another plan gives %v", err)
	}

	s = serve(t, s.Addr(), cfg)
	sees(t, join(t, s, 33, Config{Token: "three"}), "c right=a:1")
	sees(t, join(t, s, 22, Config{Token: "two"}), "b right=c:33")
	sees(t, a, "a right=b:22")
}

func TestNodesKeepTheirNamesIfTheManagerForgets(t *testing.T) {
	t.Parallel()
	cfg := ServerConfig{Plan: static(t, `graph { a -- b }`), Silence: MaxSilence}
	s := serve(t, "", cfg)
	a, b := join(t, s, 1, Config{}), join(t, s, 2, Config{})
	a.Close()
	testkit.Must(t, s.Close())
	serve(t, s.Addr(), cfg)
	sees(t, b, "b a=a")
}

// lapse does what a node's silence would. On a busy machine a short one takes live nodes too.
func lapse(t *testing.T, s *Server, token string) {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	testkit.Must(t, s.tracker.release(t.Context(), token, wiring.Lapse(token), 0, ""))
}

func TestTreeIsMended(t *testing.T) {
	t.Parallel()
	s := serve(t, "", ServerConfig{Plan: wiring.Plan{Arity: 2}, Silence: MaxSilence})
	var nodes []*Client
	for i := range 5 {
		nodes = append(nodes, join(t, s, 10+i, Config{Token: fmt.Sprint(i)}))
	}
	sees(t, nodes[1], "node1 parent=node0:10 child0=node3:13 child1=node4:14")
	testkit.Must(t, nodes[1].Leave(patient(t)))
	sees(t, nodes[4], "node4 parent=node0:10 child0=node3:13")
	nodes[0].Close()
	lapse(t, s, "0")
	sees(t, nodes[3], "node3 child0=node4:14 child1=node2:12")
	sees(t, nodes[2], "node2 parent=node3:13")
}

func TestALiveNodeThatLapsedReturnsUnderItsName(t *testing.T) {
	t.Parallel()
	s := serve(t, "", ServerConfig{Plan: wiring.Plan{Arity: 1}, Silence: MaxSilence})
	first, second := join(t, s, 1, Config{Token: "first"}), join(t, s, 2, Config{})
	lapse(t, s, "first")
	sees(t, first, "node0 parent=node1:2")
	sees(t, second, "node1 child0=node0:1")
}

func TestBeatsKeepAPlaceAndTheirLackLosesIt(t *testing.T) {
	store, err := openStore(t.Context(), "", wiring.Plan{Arity: 2})
	testkit.Must(t, err)
	r := newTracker(store, discard)
	live := &session{handshake: handshake{Token: "live", Addr: "h:1"}}
	testkit.Must(t, r.join(t.Context(), live))
	testkit.Must(t, r.join(t.Context(), &session{handshake: handshake{Token: "mute", Addr: "h:2"}, end: func(error) {}}))
	for heartbeats := 1; heartbeats <= 3*silentHeartbeats; heartbeats++ {
		r.heartbeat(t.Context())
		r.heard(live)
		if got := fmt.Sprint(store.present()); (got == "[live mute]") != (heartbeats <= silentHeartbeats) || !strings.HasPrefix(got, "[live") {
			t.Fatalf("after %d heartbeats, %s are present", heartbeats, got)
		}
	}
}

func TestANewcomerWaitsForThePlaceOfACrashedNode(t *testing.T) {
	t.Parallel()
	s := serve(t, "", ServerConfig{Plan: static(t, `graph { a }`), Silence: time.Second})
	join(t, s, 1, Config{}).Close()
	connected := func() bool {
		s.tracker.mu.Lock()
		defer s.tracker.mu.Unlock()
		c := s.tracker.nodes["127.0.0.1:1"]
		return c != nil && c.session != nil
	}
	for ctx := patient(t); connected(); netserve.Pause(ctx, time.Millisecond) {
		testkit.Must(t, ctx.Err())
	}
	sees(t, join(t, s, 2, Config{}), "a")
}

func TestASecondNodeWithOneTokenReplacesTheFirst(t *testing.T) {
	t.Parallel()
	s := serve(t, "", ServerConfig{Plan: wiring.Plan{Arity: 2}, Silence: MaxSilence})
	first, second := join(t, s, 1, Config{Token: "t"}), join(t, s, 2, Config{Token: "t"})
	_, err := first.Await(patient(t), func(wiring.View) bool { return false })
	expectError(t, err, "another node has joined with this one's token")
	testkit.Must(t, first.Leave(patient(t)))
	join(t, s, 3, Config{})
	sees(t, second, "node0 child0=node1:3")
}

func TestJoinGivesUpWithItsContext(t *testing.T) {
	mute := listen(t, "")
	defer func() { _ = mute.Close() }()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Join(ctx, Config{Manager: mute.Addr().String(), Addr: ":1"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func certify(t *testing.T, hosts ...string) (identities []func() *pki.Identity) {
	ca, err := pki.NewAuthority(pki.NewKey(), time.Now())
	testkit.Must(t, err)
	for i, host := range hosts {
		certificate, err := ca.Issue(pki.Holder{Name: fmt.Sprint("n", i), Hosts: []string{host}}, pki.NewKey(), time.Now())
		testkit.Must(t, err)
		id, err := pki.NewIdentity(certificate, ca.Pool())
		testkit.Must(t, err)
		identities = append(identities, func() *pki.Identity { return id })
	}
	return identities
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ours, theirs := certify(t, "127.0.0.1", "127.0.0.1", "127.0.0.9"), certify(t, "127.0.0.1")
	s := serve(t, "", ServerConfig{Plan: wiring.Plan{Arity: 2}, TLS: ours[0]})
	for text, id := range map[string]func() *pki.Identity{
		"the manager uses TLS": nil, "unknown authority": theirs[0], `not for "127.0.0.1"`: ours[2],
	} {
		_, err := tryJoin(t, s, 1, Config{TLS: id})
		expectError(t, err, text)
	}
	c := join(t, s, 2, Config{TLS: ours[1]})
	sees(t, c, "node0")
	testkit.Must(t, c.Leave(patient(t)))

	_, err := tryJoin(t, serve(t, "", ServerConfig{Plan: wiring.Plan{Arity: 2}}), 1, Config{TLS: ours[1]})
	expectError(t, err, "the manager does not")
}

// outward is a loopback listener that claims to be on every interface.
type outward struct{ net.Listener }

func (outward) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 1} }

func TestBeyondLoopbackNeedsTLSOrInsecure(t *testing.T) {
	const elsewhere = "192.0.2.1:1" // never dialled
	for _, c := range []Config{{}, {Insecure: true}, {TLS: certify(t, "127.0.0.1")[0]}} {
		exposed := !c.Insecure && c.TLS == nil
		s, err := Serve(t.Context(), ServerConfig{Plan: wiring.Plan{Arity: 2}, Listener: outward{listen(t, "")}, TLS: c.TLS, Insecure: c.Insecure})
		if err == nil {
			testkit.Must(t, s.Close())
		}
		if guarded := (&Client{cfg: c}).guard("tcp", elsewhere, nil); errors.Is(err, ErrExposed) != exposed || errors.Is(guarded, ErrExposed) != exposed {
			t.Errorf("with %+v the server gives %v, and the client %v", c, err, guarded)
		}
	}
	g := handshake{Protocol: protocol, Addr: "127.0.0.1:7"}
	expectError(t, g.check(&net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}), "no other machine can reach it")
}

func TestStrangeHandshakesAreRefused(t *testing.T) {
	t.Parallel()
	s := serve(t, "", ServerConfig{Plan: wiring.Plan{Arity: 2}})
	for handshake, want := range map[string]string{
		"GET / HTTP/1.0\r\n":                               "does not speak",
		`{"protocol":"synod-topology/9"}`:                  "synod-topology/9",
		`{"protocol":"synod-topology/1","addr":"nowhere"}`: "not HOST:PORT",
		`{"token":"` + strings.Repeat("x", 2*maxHandshake): "too long",
	} {
		conn, err := net.Dial("tcp", s.Addr())
		testkit.Must(t, err)
		_, err = fmt.Fprintln(conn, handshake)
		testkit.Must(t, err)
		if answer, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(answer, want) {
			t.Errorf("%.40q is answered %q, %v", handshake, answer, err)
		}
		testkit.Must(t, conn.Close())
	}
	sees(t, join(t, s, 1, Config{}), "node0")
}
