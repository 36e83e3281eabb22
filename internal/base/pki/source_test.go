package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

func check(err error) { testkit.Value(0, err) }

func pemOf(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func write(path string, parts ...[]byte) { check(os.WriteFile(path, bytes.Join(parts, nil), 0o600)) }

func (a *Authority) pem() []byte { return pemOf("CERTIFICATE", a.certificate.Raw) }

func (a *Authority) revoke(c tls.Certificate) []byte {
	issuer := *a.certificate
	issuer.KeyUsage |= x509.KeyUsageCRLSign
	return testkit.Value(x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number:                    big.NewInt(1),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: c.Leaf.SerialNumber, RevocationTime: time.Now()}},
	}, &issuer, a.key))
}

func (f Files) put(c tls.Certificate) Files {
	write(f.Cert, pemOf("CERTIFICATE", c.Leaf.Raw))
	write(f.Key, pemOf("PRIVATE KEY", testkit.Value(x509.MarshalPKCS8PrivateKey(c.PrivateKey))))
	return f
}

func filesOf(t *testing.T, ca *Authority, c tls.Certificate) Files {
	files := FilesIn(t.TempDir(), "a").put(c)
	write(files.CA, ca.pem())
	return files
}

// bound returns the source of a member "a", and its log.
func bound(files Files, policy Policy, signs bool) (*Source, *bytes.Buffer) {
	source, log := testkit.Value(ForPeers(files, policy)), new(bytes.Buffer)
	member := Member{Name: "a", Addr: "127.0.0.1:1", Members: []string{"a", "b"}, Signs: signs}
	testkit.Value(source.Bind(member, slog.New(slog.NewTextHandler(log, nil))))
	return source, log
}

func shows(s *Source, c tls.Certificate) bool { return s.Current().chain[0].Equal(c.Leaf) }

func lets(s *Source, c tls.Certificate) bool {
	return s.Current().verifyOther([]*x509.Certificate{c.Leaf}, x509.ExtKeyUsageClientAuth) == nil
}

func TestBadFilesLeaveTheOldAndGetOneLine(t *testing.T) {
	ca := newCA(time.Now().Add(-12 * year))
	for cause, spoil := range map[string]func(Files){
		"not a certificate and its key": func(f Files) { write(f.Cert, pemOf("CERTIFICATE", ca.now(member("a")).Leaf.Raw)) },
		"cut short":                     func(f Files) { write(f.CA, ca.pem(), ca.pem()[:100]) },
		"holds no certificate":          func(f Files) { write(f.CA) },
		"no such file":                  func(f Files) { check(os.Remove(f.Key)) },
		"expired at":                    func(f Files) { f.put(testkit.Value(ca.Issue(member("a"), NewKey(), time.Now().Add(-11*year)))) },
		"and this member is":            func(f Files) { f.put(ca.now(member("b"))) },
		"is for the hosts":              func(f Files) { f.put(ca.now(Holder{"a", []string{"127.0.0.2"}})) },
		"is from another CA":            func(f Files) { write(f.CA, newCA(time.Now()).pem()) },
	} {
		old, next := ca.now(member("a")), ca.now(member("a"))
		files := filesOf(t, ca, old)
		source, log := bound(files, Policy{}, false)
		spoil(files)
		for range 3 {
			if source.read = (time.Time{}); !shows(source, old) || !lets(source, next) {
				t.Errorf("%s: the old identity is gone", cause)
			}
		}
		if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), cause) {
			t.Errorf("%s: the log is\n%s", cause, log)
		}
		if write(files.put(next).CA, ca.pem()); !shows(source, next) {
			t.Errorf("%s: good files were not taken afterwards", cause)
		}
	}
}

func TestCARotationThroughASecretVolume(t *testing.T) {
	dir, first, second := t.TempDir(), newCA(time.Now()), newCA(time.Now())
	publish := func(c tls.Certificate, bundle ...[]byte) {
		version := t.TempDir()
		write(FilesIn(version, "a").put(c).CA, bundle...)
		check(os.Symlink(version, filepath.Join(dir, "..new")))
		check(os.Rename(filepath.Join(dir, "..new"), filepath.Join(dir, "..data")))
	}
	for _, name := range []string{"a.crt", "a.key", "ca.crt"} {
		check(os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	}
	before, after := first.now(member("a")), second.now(member("a"))
	publish(before, first.pem())
	source, log := bound(FilesIn(dir, "a"), Policy{}, false)
	for i, step := range []struct {
		own                   tls.Certificate
		bundle                [][]byte
		letsFirst, letsSecond bool
	}{
		{before, [][]byte{first.pem()}, true, false},
		{before, [][]byte{first.pem(), second.pem()}, true, true},
		{after, [][]byte{first.pem(), second.pem()}, true, true},
		{after, [][]byte{second.pem()}, false, true},
	} {
		publish(step.own, step.bundle...)
		if !shows(source, step.own) || lets(source, before) != step.letsFirst || lets(source, after) != step.letsSecond {
			t.Errorf("step %d went wrong:\n%s", i, log)
		}
	}
}

func TestABadKeyDoesNotHoldUpARevocation(t *testing.T) {
	ca := newCA(time.Now())
	own, b, c := ca.now(member("a")), ca.now(member("b")), ca.now(member("c"))
	files := filesOf(t, ca, own)
	files.CRL = files.CA + ".crl"
	write(files.CRL, ca.revoke(b))
	source, _ := bound(files, Policy{}, false)
	if lets(source, b) || !lets(source, c) {
		t.Error("a list in DER was misread")
	}
	write(files.Key)
	write(files.CRL, []byte("\ufeff"), pemOf("X509 CRL", ca.revoke(c)))
	if !lets(source, b) || lets(source, c) || !shows(source, own) {
		t.Error("a new list in PEM was not taken")
	}
}

func TestAKeyThatSignsVotesCannotChange(t *testing.T) {
	ca, key := newCA(time.Now()), NewKey()
	own, renewed := testkit.Value(ca.Issue(member("a"), key, time.Now())), testkit.Value(ca.Issue(member("a"), key, time.Now()))
	files := filesOf(t, ca, own)
	source, log := bound(files, Policy{}, true)
	if files.put(ca.now(member("a"))); !shows(source, own) || !strings.Contains(log.String(), "its key has changed") {
		t.Errorf("the log is\n%s", log)
	}
	if files.put(renewed); !shows(source, renewed) {
		t.Error("a renewal was not taken")
	}
	_, err := testkit.Value(ForPeers(files, Policy{SharedNames: true})).Bind(Member{Name: "a", Addr: "127.0.0.1:1", Signs: true}, nil)
	testkit.WantError(t, err, "bears its own name")
}

func TestSenderKeepsOnlyANameThatIsOneMembers(t *testing.T) {
	ca := newCA(time.Now())
	source, _ := bound(filesOf(t, ca, ca.now(member("a"))), Policy{SharedNames: true}, false)
	for name, want := range map[string]string{"b": "b", "a": "a@127.0.0.1:2", "etcd": "etcd@127.0.0.1:2"} {
		if got := testkit.Value(source.Current().Sender(ca.now(member(name)).Leaf, "127.0.0.1:2")); got != want {
			t.Errorf("%s sends as %s, want %s", name, got, want)
		}
	}
	_, err := source.Current().Sender(ca.now(member("b")).Leaf, "127.0.0.2:2")
	if testkit.WantError(t, err, "127.0.0.2"); lets(source, ca.now(Holder{Name: "app"})) {
		t.Error("a client passed for a member")
	}
}

func TestDiallingWithACertificateOfItsOwn(t *testing.T) {
	ca := newCA(time.Now())
	files, dialling := filesOf(t, ca, ca.now(member("a"))), ca.now(Holder{Name: "dialler"})
	other := filesOf(t, ca, dialling)
	files.DialCert, files.DialKey = other.Cert, other.Key
	_, err := testkit.Value(ForPeers(files, Policy{SharedNames: true})).Bind(Member{Name: "a", Addr: "127.0.0.1:1"}, nil)
	testkit.WantError(t, err, `not for "127.0.0.1"`)
	source, _ := bound(files, Policy{SharedNames: true, AnyDialHost: true, AllowedNames: []string{"a", "dialler"}}, false)
	if !source.Current().DialPeer("").Certificates[0].Leaf.Equal(dialling.Leaf) || !lets(source, dialling) || lets(source, ca.now(Holder{Name: "app"})) {
		t.Error("the wrong certificates are shown or let in")
	}
}

// echo serves a client port, and returns it with a way to connect.
func echo(t *testing.T, files Files, policy Policy) (*listener, func(*tls.Config) net.Conn) {
	l := testkit.Value(ForClients(files, policy, discard)).Listen(testkit.Value(net.Listen("tcp", "127.0.0.1:0")))
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			}()
		}
	}()
	return l.(*listener), func(config *tls.Config) net.Conn {
		conn := tls.Client(testkit.Value(net.Dial("tcp", l.Addr().String())), config)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
}

func answers(conn net.Conn) bool {
	_, _ = conn.Write([]byte{1})
	_, err := conn.Read(make([]byte, 1))
	return err == nil
}

func clientOf(server *Authority, c tls.Certificate) *tls.Config {
	return &tls.Config{RootCAs: server.Pool(), ServerName: "127.0.0.1", Certificates: []tls.Certificate{c}, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
}

func TestNoConnectionOrSessionOutlivesItsCA(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		kept, dropped := newCA(time.Now()), newCA(time.Now())
		files := filesOf(t, kept, kept.now(member("a")))
		write(files.CA, kept.pem(), dropped.pem())
		l, dial := echo(t, files, Policy{MaxVersion: version})
		leaving := clientOf(kept, dropped.now(Holder{Name: "app"}))
		stays, leaves := dial(clientOf(kept, kept.now(Holder{Name: "app"}))), dial(leaving)
		if !answers(stays) || !answers(leaves) {
			t.Fatal("a client of the bundle was refused")
		}
		if write(files.CA, kept.pem()); answers(dial(leaving)) {
			t.Error("a client of a removed CA came back")
		}
		if l.expel(); !answers(stays) || answers(leaves) {
			t.Error("the wrong connections were closed")
		}
	}
}

func TestPolicyForClients(t *testing.T) {
	ca := newCA(time.Now())
	files, client := filesOf(t, ca, ca.now(member("a"))), clientOf(ca, ca.now(Holder{"app", []string{"app.test"}}))
	client.MaxVersion, client.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}
	for want, policies := range map[bool][]Policy{
		true: {{}, {AllowedNames: []string{"x", "app"}}, {AllowedHosts: []string{"app.test"}}, {CipherSuites: client.CipherSuites}},
		false: {{AllowedNames: []string{"x"}}, {AllowedHosts: []string{"x.test"}}, {MinVersion: tls.VersionTLS13},
			{CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384}}},
	} {
		for _, policy := range policies {
			if _, dial := echo(t, files, policy); answers(dial(client)) != want {
				t.Errorf("under %+v, want %v", policy, want)
			}
		}
	}
}
