package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

// foreign returns a certificate for both ends such as another tool makes.
func (a *Authority) foreign(name, host string) tls.Certificate {
	key, template := NewKey(), &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(year), NotBefore: time.Now().Add(-time.Hour), DNSNames: []string{host},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	template.Subject.CommonName = name
	der := testkit.Value(x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: testkit.Value(x509.ParseCertificate(der))}
}

// meet has a member dial one like itself at a host, and returns the dialler's error.
func meet(t *testing.T, id *Identity, host string) error {
	l := testkit.Value(tls.Listen("tcp", "127.0.0.1:0", id.AcceptPeers()))
	defer func() { _ = l.Close() }()
	go func() {
		if conn, err := l.Accept(); err == nil {
			_, _ = conn.Write([]byte{1})
			_ = conn.Close()
		}
	}()
	conn := tls.Client(testkit.Value(net.Dial("tcp", l.Addr().String())), id.DialPeer(host))
	t.Cleanup(func() { _ = conn.Close() })
	_, err := conn.Read(make([]byte, 1))
	return err
}

func TestAWildcardServesEveryMemberUnderIt(t *testing.T) {
	ca, member := newCA(time.Now()), Member{Name: "a", Addr: "a.peers.test:1", Members: []string{"a", "b"}}
	for _, name := range []string{"", "*.peers.test"} {
		c := ca.foreign(name, "*.peers.test")
		id := testkit.Value(testkit.Value(ForPeers(filesOf(t, ca, c), Policy{SharedNames: true})).Bind(member, nil))
		if err := meet(t, id, "b.peers.test"); err != nil {
			t.Errorf("named %q: %v", name, err)
		}
		if testkit.Value(id.Sender(c.Leaf, "b.peers.test:1")) == testkit.Value(id.Sender(c.Leaf, "c.peers.test:1")) {
			t.Errorf("named %q, two members share one name's limits", name)
		}
		for _, host := range []string{"peers.test", "x.b.peers.test", "b.other.test"} {
			_, err := id.Sender(c.Leaf, host+":1")
			testkit.WantError(t, err, host)
			testkit.WantError(t, meet(t, id, host), host)
		}
	}
}

func TestACertificateWithNoNameNeedsSharedNames(t *testing.T) {
	ca := newCA(time.Now())
	nameless := ca.foreign("", "a.test")
	_, err := ForPeers(filesOf(t, ca, nameless), Policy{})
	testkit.WantError(t, err, "no common name")
	if source, _ := bound(filesOf(t, ca, ca.now(member("a"))), Policy{}, true); lets(source, nameless) {
		t.Error("a member that signs votes let it in")
	}
	_, err = ForPeers(filesOf(t, newCA(time.Now()), nameless), Policy{SharedNames: true})
	testkit.WantError(t, err, `the nameless certificate for "a.test" is from another CA`)
}
