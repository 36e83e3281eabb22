package pki

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

func member(name string) Holder { return Holder{name, []string{"127.0.0.1"}} }

func newCA(at time.Time) *Authority { return testkit.Value(NewAuthority(NewKey(), at)) }

func (a *Authority) now(h Holder) tls.Certificate {
	return testkit.Value(a.Issue(h, NewKey(), time.Now()))
}

func TestNewIdentitySaysWhatIsWrong(t *testing.T) {
	ca := newCA(time.Now().Add(-12 * year))
	good := ca.now(member("a"))
	for cause, certificate := range map[string]tls.Certificate{
		"a certificate is required": {},
		"malformed":                 {Certificate: [][]byte{{1}}},
		"private key is not":        {Certificate: good.Certificate, PrivateKey: NewKey()},
		"key is not that of":        {Certificate: good.Certificate, PrivateKey: ed25519.PrivateKey{}},
		"is not that of":            {Certificate: good.Certificate},
		"from another CA":           newCA(time.Now()).now(member("a")),
		"is not a member's":         ca.now(Holder{Name: "app"}),
		"not a member's":            {Certificate: [][]byte{ca.certificate.Raw}, PrivateKey: ca.key},
		"expired at":                testkit.Value(ca.Issue(member("a"), NewKey(), time.Now().Add(-11*year))),
	} {
		_, err := NewIdentity(certificate, ca.Pool())
		testkit.WantError(t, err, cause)
	}
	_, err := NewIdentity(good, nil)
	testkit.WantError(t, err, "pool")
}

func TestSignatures(t *testing.T) {
	ca := newCA(time.Now())
	own := ca.now(member("a"))
	a, b := testkit.Value(NewKeyring(own, ca.Pool())), testkit.Value(NewKeyring(ca.now(member("b")), ca.Pool()))
	vote := []byte("vote")
	signature := a.Sign(vote)
	if !b.Verify(a.Key(), vote, signature) {
		t.Error("a good signature was refused")
	}
	for _, key := range [][]byte{b.Key(), nil, a.Key()[1:], append(a.Key(), 0), bytes.Repeat([]byte{0xff}, 32)} {
		if b.Verify(key, vote, signature) {
			t.Errorf("the key %x was accepted", key)
		}
	}
	asTLSWould := ed25519.Sign(own.PrivateKey.(ed25519.PrivateKey), vote)
	if b.Verify(a.Key(), []byte("veto"), signature) || b.Verify(a.Key(), vote, [64]byte(asTLSWould)) {
		t.Error("a signature of something else was accepted")
	}
}

func TestKeyringNeedsEd25519AndAPeerCertificate(t *testing.T) {
	ca := newCA(time.Now())
	_, err := NewKeyring(testkit.Value(ca.Issue(member("a"), testkit.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), time.Now())), ca.Pool())
	testkit.WantError(t, err, "has an ECDSA key")
	_, err = NewKeyring(ca.now(Holder{Name: "app"}), ca.Pool())
	testkit.WantError(t, err, "not a member's")
}

func TestIdentifyIgnoresDatesAndNothingElse(t *testing.T) {
	for _, founded := range []time.Time{time.Now(), time.Now().Add(-30 * year), time.Now().Add(30 * year)} {
		ca := newCA(founded)
		k := testkit.Value(NewKeyring(ca.now(member("a")), ca.Pool()))
		for _, issued := range []time.Time{founded, founded.Add(-15 * year)} {
			b := testkit.Value(NewKeyring(testkit.Value(ca.Issue(member("b"), NewKey(), issued)), ca.Pool()))
			for range 2 {
				if name, key, ok := k.Identify(b.Credential()); !ok || name != "b" || !bytes.Equal(key, b.Key()) {
					t.Errorf("founded %v, issued %v: got %q, %v", founded, issued, name, ok)
				}
			}
		}
		for what, credential := range map[string][]byte{
			"nothing":      nil,
			"the CA's":     ca.certificate.Raw,
			"a client's":   ca.now(Holder{Name: "app"}).Leaf.Raw,
			"another CA's": newCA(founded).now(member("b")).Leaf.Raw,
			"ECDSA":        testkit.Value(ca.Issue(member("b"), testkit.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), founded)).Leaf.Raw,
		} {
			if _, _, ok := k.Identify(credential); ok {
				t.Errorf("accepted %s", what)
			}
		}
	}
}

func TestIdentifyRemembersFewAndOnlyGoodOnes(t *testing.T) {
	ca := newCA(time.Now())
	k := testkit.Value(NewKeyring(ca.now(member("a")), ca.Pool()))
	for i := range maxRemembered + 1 {
		k.Identify(ca.now(member(fmt.Sprint(i))).Leaf.Raw)
		k.Identify([]byte{byte(i)})
	}
	k.Identify(k.Credential())
	if allocations := testing.AllocsPerRun(10, func() { k.Identify(k.Credential()) }); allocations > 0 || len(k.known) != 2 {
		t.Errorf("a repeat allocates %v times, and %d are remembered", allocations, len(k.known))
	}
}

func TestTheLargestCertificateIsACredential(t *testing.T) {
	ca, h := newCA(time.Now()), Holder{Name: strings.Repeat("n", 64)}
	for range maxHosts {
		h.Hosts = append(h.Hosts, strings.Repeat("h.", maxHostLength/2)+"h")
	}
	if _, err := NewKeyring(ca.now(h), ca.Pool()); err != nil {
		t.Error(err)
	}
}

func FuzzIdentify(f *testing.F) {
	// Fixed keys, so that every process of the fuzzer has the same CA.
	keyOf := func(seed byte) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, 32)) }
	ca := testkit.Value(NewAuthority(keyOf(1), time.Now()))
	k := testkit.Value(NewKeyring(testkit.Value(ca.Issue(member("a"), keyOf(2), time.Now())), ca.Pool()))
	f.Add(k.Credential())
	f.Fuzz(func(t *testing.T, credential []byte) {
		if name, key, ok := k.Identify(credential); ok && (name != "a" || !bytes.Equal(key, k.Key())) {
			t.Fatalf("accepted %q, with the key %x", name, key)
		}
	})
}
