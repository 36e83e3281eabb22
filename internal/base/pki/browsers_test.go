package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"maps"
	"testing"
	"time"
)

func TestOnlyAVotersKeyKeepsABrowserOut(t *testing.T) {
	dir := made(t, member("voter"), Holder{Name: "app"})
	must(MakeForBrowsers(dir, []Holder{member("web"), {Name: "app"}}, time.Now()))
	for _, name := range []string{caName, "app", "web"} {
		c := must(LoadPair(CertFile(dir, name), KeyFile(dir, name))).Leaf
		if key, ok := c.PublicKey.(*ecdsa.PublicKey); !ok || key.Curve != elliptic.P256() || c.SignatureAlgorithm != x509.ECDSAWithSHA256 {
			t.Errorf("%s has a key of the kind %v, and is signed with %v", name, c.PublicKeyAlgorithm, c.SignatureAlgorithm)
		}
	}
	must(must(Load(dir, "voter")).Keyring())
	_, err := must(Load(dir, "web")).Keyring()
	wantError(t, err, "without --browser")
}

func TestKeysThatBrowsersRefuseAreNotKeptForThem(t *testing.T) {
	withOldCA := t.TempDir()
	must(MakeSigningKey(KeyFile(withOldCA, caName)))
	must(Make(withOldCA, []Holder{member("b")}, time.Now()))
	for cause, dir := range map[string]string{"make a new CA": withOldCA, `a.key" is an Ed25519 key`: made(t, member("a"))} {
		before := contents(dir)
		_, err := MakeForBrowsers(dir, []Holder{member("new"), member("a")}, time.Now())
		if wantError(t, err, cause); !maps.Equal(contents(dir), before) {
			t.Errorf("%s: the directory changed", cause)
		}
	}
}
