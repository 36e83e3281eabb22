package host

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/base/process"
)

const (
	loopback = "127.0.0.1"
	year     = 365 * 24 * time.Hour
)

// An authority issues a test's certificates.
type authority struct {
	*pki.Authority
	t *testing.T
}

func newAuthority(t *testing.T) authority {
	ca, err := pki.NewAuthority(pki.NewKey(), time.Now().Add(-12*year))
	must(t, err)
	return authority{ca, t}
}

func (a authority) issue(at time.Time, name string, hosts ...string) tls.Certificate {
	certificate, err := a.Issue(pki.Holder{Name: name, Hosts: hosts}, pki.NewKey(), at)
	must(a.t, err)
	return certificate
}

func (a authority) identity(name, host string) *pki.Identity {
	id, err := pki.NewIdentity(a.issue(time.Now(), name, host), a.Pool())
	must(a.t, err)
	return id
}

func with(id *pki.Identity) option {
	return func(cfg *Config, _ *limits) { cfg.TLS = func() *pki.Identity { return id } }
}

func (a authority) member(name string) option { return with(a.identity(name, loopback)) }

// dial connects to a node with a certificate, and writes some bytes. A refusal
// shows as a connection that closes.
func (a authority) dial(to process.Address, certificate tls.Certificate, parts ...[]byte) net.Conn {
	config := &tls.Config{RootCAs: a.Pool(), ServerName: loopback, Certificates: []tls.Certificate{certificate}}
	conn := tls.Client(dial(a.t, to), config)
	_, _ = conn.Write(bytes.Join(parts, nil))
	return conn
}

func helloFrom(port int) []byte {
	return handshake{protocol: testProtocol, address: process.Address(fmt.Sprintf("%s:%d", loopback, port))}.encode()
}

func TestMessagesBearTheCertifiedName(t *testing.T) {
	ca := newAuthority(t)
	a, b := startNode(t, ca.member("a")), startNode(t, ca.member("b"))
	a.send(b.address, "ping")
	if got := receive(t, b.outputs).(process.Message); got.Name != "a" || got.From != a.address {
		t.Fatalf("got %+v", got)
	}
	c, d := startNode(t), startNode(t)
	c.send(d.address, "ping")
	if got := receive(t, d.outputs).(process.Message); got.Name != "" {
		t.Fatalf("a plain connection gave %+v", got)
	}
}

func TestFramesArriveWholeAndInOrderUnderTLS(t *testing.T) {
	ca := newAuthority(t)
	testFramesArrive(t, startNode(t, ca.member("a")), startNode(t, ca.member("b")))
}

func TestSlowPeerDelaysNobodyUnderTLS(t *testing.T) {
	ca := newAuthority(t)
	testSlowPeer(t, ca.member("a"), func(listener *net.TCPListener) *bufio.Reader {
		raw, err := listener.Accept()
		must(t, err)
		t.Cleanup(func() { _ = raw.Close() })
		return answer(t, tls.Server(raw, ca.identity("slow", loopback).AcceptPeers()))
	})
}

func TestBothEndsLogATLSMismatchOnce(t *testing.T) {
	ca, other := newAuthority(t), newAuthority(t)
	plain := func(*Config, *limits) {}
	const refused = "refused this node's TLS (bad certificate)"
	for name, c := range map[string]struct {
		dialer, listener         option
		dialerLogs, listenerLogs string
	}{
		"plain to TLS": {plain, ca.member("b"), "it uses TLS, and this node does not", "it does not use TLS"},
		"TLS to plain": {ca.member("a"), plain, "it does not use TLS", "it uses TLS, and this node does not"},
		"another CA":   {ca.member("a"), other.member("b"), `of \"b\" is from another CA`, refused},
		"wrong host":   {ca.member("a"), with(ca.identity("b", "127.0.0.2")), `not for \"127.0.0.1\"`, refused},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := startNode(t, c.dialer), startNode(t, c.listener)
			for range 3 {
				a.send(b.address, "ping")
				awaitDetached(a, b.address)
			}
			eventually(t, "the listener logs", func() bool { return b.log.String() != "" })
			a.stop()
			b.stop()
			a.log.expectOneLine(t, c.dialerLogs)
			b.log.expectOneLine(t, c.listenerLogs)
			if len(b.outputs) > 0 {
				t.Fatal("a frame got through")
			}
		})
	}
}

func TestBadCertificateLosesItsConnectionAndGetsOneLine(t *testing.T) {
	ca, now := newAuthority(t), time.Now()
	for cause, certificate := range map[string]tls.Certificate{
		"is from another CA":             newAuthority(t).issue(now, "a", loopback),
		"expired at":                     ca.issue(now.Add(-11*year), "a", loopback),
		"is not valid until":             ca.issue(now.Add(year), "a", loopback),
		"is not a member's":              ca.issue(now, "a"),
		"an address that is not its own": ca.issue(now, "a", "127.0.0.2"),
		"didn't provide a certificate":   {},
	} {
		t.Run(cause, func(t *testing.T) {
			n := startNode(t, ca.member("n"))
			for range 3 {
				expectClosed(t, ca.dial(n.address, certificate, helloFrom(1), frameOf("let me in")))
			}
			n.stop()
			if n.log.expectOneLine(t, cause); len(n.outputs) > 0 {
				t.Fatal("a frame got through")
			}
		})
	}
}

func TestTLSBefore13IsRefused(t *testing.T) {
	ca := newAuthority(t)
	n := startNode(t, ca.member("n"))
	config := ca.identity("a", loopback).DialPeer(loopback)
	config.MinVersion, config.MaxVersion = tls.VersionTLS12, tls.VersionTLS12
	if tls.Client(dial(t, n.address), config).Handshake() == nil {
		t.Fatal("TLS 1.2 was accepted")
	}
}

func TestANameKeepsOnlyItsNewestConnections(t *testing.T) {
	ca := newAuthority(t)
	n := startNode(t, ca.member("n"), func(_ *Config, lim *limits) { lim.perName = 2 })
	other := ca.dial(n.address, ca.issue(time.Now(), "other", loopback), helloFrom(2), frameOf("here"))
	n.expect("here")
	var conns []net.Conn
	for range 5 {
		conns = append(conns, ca.dial(n.address, ca.issue(time.Now(), "greedy", loopback), helloFrom(1), frameOf("again")))
		n.expect("again")
	}
	for _, conn := range conns[:3] {
		expectClosed(t, conn)
	}
	for _, conn := range append(conns[3:], other) {
		_, err := conn.Write(frameOf("still here"))
		must(t, err)
		n.expect("still here")
	}
}

func TestANameMayClaimFewAddresses(t *testing.T) {
	ca := newAuthority(t)
	n := startNode(t, ca.member("n"), func(_ *Config, lim *limits) { lim.claims = 2 })
	greedy := ca.issue(time.Now(), "greedy", loopback)
	for _, port := range []int{1, 2, 1} {
		conn := ca.dial(n.address, greedy, helloFrom(port), frameOf("fits"))
		n.expect("fits")
		_ = conn.Close()
	}
	expectClosed(t, ca.dial(n.address, greedy, helloFrom(3), frameOf("one too many")))
	ca.dial(n.address, ca.issue(time.Now(), "other", loopback), helloFrom(3), frameOf("another name"))
	n.expect("another name")
	n.stop()
	n.log.expectOneLine(t, "claimed 2 other addresses")
}

func TestGuestListFreesOnlyWhatCostsNothing(t *testing.T) {
	sending := true
	r := guestList{
		limits: limits{names: 1, perName: 1, claims: 1, idle: -1}, guests: map[string]*guest{},
		sendsTo: func(process.Address) bool { return sending },
	}
	admits := func(name string, address process.Address) bool {
		v := &visit{address, func() {}}
		_, err := r.enter(name, v)
		r.leave(name, v)
		return err == nil
	}
	if !admits("a", "first") || admits("a", "second") || admits("b", "third") {
		t.Fatal("an address that is being sent to was not counted")
	}
	if sending = false; !admits("a", "second") || !admits("b", "third") || len(r.guests) != 1 {
		t.Fatal("an unused address was not forgotten")
	}
}

func TestSilentStrangersCannotKeepAMemberOut(t *testing.T) {
	ca := newAuthority(t)
	n := startNode(t, ca.member("n"), func(_ *Config, lim *limits) { lim.inbound, lim.handshake = 2, time.Hour })
	early, late := startNode(t, ca.member("early")), startNode(t, ca.member("late"))
	early.send(n.address, "before")
	link := receive(t, n.outputs).(process.Message).Link
	var strangers []net.Conn
	for range 6 {
		strangers = append(strangers, dial(t, n.address))
	}
	for _, conn := range strangers[:4] {
		expectClosed(t, conn)
	}
	late.send(n.address, "let in")
	n.expect("let in")
	if early.send(n.address, "after"); receive(t, n.outputs).(process.Message).Link != link {
		t.Fatal("a member lost its connection")
	}
}

func TestAFloodGetsItsShareOfTheMailboxAndNoMore(t *testing.T) {
	const frames = 1000
	for name, c := range map[string]struct {
		share load
		most  int
	}{"events": {load{events: 8, bytes: 1 << 20}, 15}, "bytes": {load{events: frames, bytes: 10_000}, 10 + bufferSize/1000}} {
		t.Run(name, func(t *testing.T) {
			ca := newAuthority(t)
			n := startNode(t, ca.member("n"), func(_ *Config, lim *limits) { lim.share = c.share })
			release := n.block()
			flood := ca.dial(n.address, ca.issue(time.Now(), "flood", loopback), helloFrom(1))
			written := make(chan error, 1)
			go func() {
				_, err := flood.Write(bytes.Repeat(frameOf(string(make([]byte, 1000))), frames))
				written <- err
			}()
			eventually(t, "the flood waits for room", n.inMailbox(func(m *mailbox) bool {
				return len(m.filled) == 1 && m.filled[0].room != nil
			}))
			startNode(t, ca.member("quiet")).send(n.address, "heartbeat")
			eventually(t, "the heartbeat is in", n.inMailbox(func(m *mailbox) bool { return len(m.filled) == 2 }))
			release()
			for i := range frames + 1 { // and nothing is lost
				if m := receive(t, n.outputs).(process.Message); m.Name == "quiet" && i > c.most {
					t.Fatalf("the heartbeat came after %d frames", i)
				}
			}
			must(t, receive(t, written))
		})
	}
}

func (n *node) inMailbox(holds func(*mailbox) bool) func() bool {
	return func() bool {
		n.mailbox.mu.Lock()
		defer n.mailbox.mu.Unlock()
		return holds(n.mailbox)
	}
}
