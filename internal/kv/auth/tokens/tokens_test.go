package tokens

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/testing/testkit"
)

// writeKeys makes the files NAME.key and NAME.pub of several kinds, in a directory that becomes the current one.
func writeKeys(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, key := range map[string]crypto.Signer{
		"rsa": testkit.Value(rsa.GenerateKey(rand.Reader, 1024)), "ed": ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
		"ec": testkit.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), "other": testkit.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
	} {
		write(t, name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Value(x509.MarshalPKCS8PrivateKey(key))})))
		write(t, name+".pub", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: testkit.Value(x509.MarshalPKIXPublicKey(key.Public()))})))
	}
	write(t, "windows.key", "\ufeff"+strings.ReplaceAll(string(testkit.Value(os.ReadFile("ec.key"))), "\n", "\r\n"))
	write(t, "shared", "a secret\r\n")
	write(t, "empty", "")
}

func write(t *testing.T, name, content string) {
	testkit.Must(t, os.WriteFile(name, []byte(content), 0o600))
}

func parse(value string) (Form, error) {
	return Parse(value, time.Minute, slog.New(slog.DiscardHandler))
}

func TestEachFormReadsItsOwnTokensAlone(t *testing.T) {
	writeKeys(t)
	texts := map[string]string{}
	for _, value := range []string{
		"simple", "jwt,sign-method=RS256,priv-key=rsa.key,pub-key=rsa.pub,ttl=1h", "jwt,sign-method=PS256,priv-key=rsa.key,unknown=1",
		"jwt,sign-method=ES256,priv-key=windows.key,pub-key=ec.pub", "jwt,sign-method=ES256,priv-key=other.key",
		"jwt,sign-method=EdDSA,priv-key=ed.key,pub-key=ed.pub", "jwt,sign-method=HS256,priv-key=shared",
	} {
		texts[value] = testkit.Value(testkit.Value(parse(value)).Spell(auth.Claims{Token: &auth.Seed{7}, User: "u", Revision: 3}))
	}
	for value := range texts {
		form := testkit.Value(parse(value))
		for maker, text := range texts {
			claims, ok := form.Read(text)
			testkit.Same(t, value+" reading a token of "+maker, ok && *claims.Token == auth.Seed{7}, maker == value)
		}
	}
}

func TestAJWTFromElsewhereNeedsEtcdsClaims(t *testing.T) {
	writeKeys(t)
	form, soon := testkit.Value(parse("jwt,sign-method=HS256,priv-key=shared")), time.Now().Add(time.Hour).Unix()
	sign := func(claims jwt.MapClaims) string {
		return testkit.Value(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte("a secret\r\n")))
	}
	c, ok := form.Read(sign(jwt.MapClaims{"username": "u", "revision": 3, "exp": soon}))
	testkit.Same(t, "the claims", []any{ok, c.Token == nil, c.User, c.Revision, c.Expires.Unix()}, []any{true, true, "u", 3, soon})
	for what, text := range map[string]string{
		"expired":     sign(jwt.MapClaims{"username": "u", "revision": 3, "exp": 1}),
		"no user":     sign(jwt.MapClaims{"username": 1, "revision": 3}),
		"no revision": sign(jwt.MapClaims{"username": "u"}),
		"unsigned":    testkit.Value(jwt.NewWithClaims(jwt.SigningMethodNone, jwt.MapClaims{"username": "u", "revision": 3}).SignedString(jwt.UnsafeAllowNoneSignatureType)),
	} {
		_, ok := form.Read(text)
		testkit.Same(t, what, ok, false)
	}
}

func TestBadOptionsAreExplained(t *testing.T) {
	writeKeys(t)
	for value, cause := range map[string]string{
		"opaque":                                "must be simple",
		"jwt,ttl":                               "NAME=VALUE",
		"jwt,ttl=1m,ttl=2m":                     "come once",
		"jwt,ttl=soon":                          "such as 5m",
		"jwt,sign-method=none":                  "such as RS256",
		"jwt,sign-method=RS256":                 "needs priv-key",
		"jwt,sign-method=HS256,pub-key=shared":  "needs priv-key",
		"jwt,sign-method=HS256,priv-key=empty":  "anybody could sign",
		"jwt,sign-method=RS256,priv-key=gone":   "no such file",
		"jwt,sign-method=RS256,priv-key=ec.key": `"ec.key" holds no key`,
		"jwt,sign-method=ES384,priv-key=ec.key": "does not suit ES384",
		"jwt,sign-method=ES256,priv-key=ec.key,pub-key=other.pub": "not the halves of one key",
	} {
		_, err := parse(value)
		testkit.WantError(t, err, cause)
	}
	_, err := parse("jwt,sign-method=HS256,priv-key=hunter2")
	testkit.Same(t, "a key in the place of its file", err, "priv-key must name a file, and that cannot be read: no such file or directory")
	for _, value := range []string{"", "jwt,sign-method=ES256,pub-key=ec.pub"} {
		_, err := testkit.Value(parse(value)).Life()
		testkit.Same(t, value+" gives out no tokens", errors.Is(err, ErrNoIssue), true)
	}
}
