package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"maps"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestOnlyAVotersKeyKeepsABrowserOut(t *testing.T) {
	dir := made(t, member("voter"), Holder{Name: "app"})
	testkit.Value(MakeForBrowsers(dir, []Holder{member("web"), {Name: "app"}}, time.Now()))
	for _, name := range []string{caName, "app", "web"} {
		c := testkit.Value(LoadPair(CertFile(dir, name), KeyFile(dir, name))).Leaf
		if key, ok := c.PublicKey.(*ecdsa.PublicKey); !ok || key.Curve != elliptic.P256() || c.SignatureAlgorithm != x509.ECDSAWithSHA256 {
			t.Errorf("%s has a key of the kind %v, and is signed with %v", name, c.PublicKeyAlgorithm, c.SignatureAlgorithm)
		}
	}
	testkit.Value(testkit.Value(Load(dir, "voter")).Keyring())
	_, err := testkit.Value(Load(dir, "web")).Keyring()
	testkit.WantError(t, err, "without --browser")
}

func TestKeysThatBrowsersRefuseAreNotKeptForThem(t *testing.T) {
	withOldCA := t.TempDir()
	testkit.Value(MakeSigningKey(KeyFile(withOldCA, caName)))
	testkit.Value(Make(withOldCA, []Holder{member("b")}, time.Now()))
	for cause, dir := range map[string]string{"make a new CA": withOldCA, `a.key" is an Ed25519 key`: made(t, member("a"))} {
		before := contents(dir)
		_, err := MakeForBrowsers(dir, []Holder{member("new"), member("a")}, time.Now())
		if testkit.WantError(t, err, cause); !maps.Equal(contents(dir), before) {
			t.Errorf("%s: the directory changed", cause)
		}
	}
}
