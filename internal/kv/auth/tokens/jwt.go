package tokens

import (
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/kv/auth"
)

// The claims. The first two are etcd's.
const (
	userClaim     = "username"
	revisionClaim = "revision"
	seedClaim     = "synod_login"
)

var errVerifiesOnly = fmt.Errorf("%w, as its --auth-token has no priv-key; get a JWT from whoever signs them", ErrNoIssue)

// A jwtForm is the form of JSON Web Tokens.
type jwtForm struct {
	method jwt.SigningMethod
	ttl    time.Duration
	keys   keyPair
}

// A keyPair has keys of the types that its signing method takes.
type keyPair struct {
	private any // nil if tokens can only be verified
	public  any
}

func parseJWT(options map[string]string, logger *slog.Logger) (_ Form, err error) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains([]string{"sign-method", "pub-key", "priv-key", "ttl"}, name) {
			logger.Warn("this option of --auth-token has no effect", "option", name)
		}
	}
	f := jwtForm{method: jwt.GetSigningMethod(options["sign-method"]), ttl: DefaultTTL}
	if text := options["ttl"]; text != "" {
		if f.ttl, err = time.ParseDuration(text); err != nil || f.ttl <= 0 {
			return nil, fmt.Errorf("ttl is %q, and must be a duration such as 5m", text)
		}
	}
	private, public := options["priv-key"], options["pub-key"]
	switch f.method.(type) {
	case *jwt.SigningMethodRSA, *jwt.SigningMethodRSAPSS:
		f.keys, err = loadPair(private, public, jwt.ParseRSAPrivateKeyFromPEM, jwt.ParseRSAPublicKeyFromPEM)
	case *jwt.SigningMethodECDSA:
		f.keys, err = loadPair(private, public, jwt.ParseECPrivateKeyFromPEM, jwt.ParseECPublicKeyFromPEM)
	case *jwt.SigningMethodEd25519:
		f.keys, err = loadPair(private, public, jwt.ParseEdPrivateKeyFromPEM, jwt.ParseEdPublicKeyFromPEM)
	case *jwt.SigningMethodHMAC:
		f.keys, err = loadShared(private)
	default:
		err = fmt.Errorf("sign-method is %q, and must be one such as RS256, PS256, ES256, EdDSA or HS256", options["sign-method"])
	}
	if err == nil && f.keys.private != nil {
		if _, err = f.method.Sign("", f.keys.private); err != nil {
			err = fmt.Errorf("the key in %q does not suit %s: %w", private, f.method.Alg(), err)
		}
	}
	return f, err
}

// loadShared reads the key of an HMAC. Every byte of the file is part of it, as for etcd and other signers.
func loadShared(file string) (keyPair, error) {
	if file == "" {
		return keyPair{}, errors.New("this sign-method needs priv-key=FILE")
	}
	key, err := pki.ReadFile(file)
	if unread, ok := errors.AsType[*fs.PathError](err); ok { // the option may have been given the key itself
		return keyPair{}, fmt.Errorf("priv-key must name a file, and that cannot be read: %w", unread.Err)
	} else if err == nil && len(key) == 0 {
		err = fmt.Errorf("%q is empty, so anybody could sign tokens", file)
	}
	return keyPair{key, key}, err
}

func loadPair[Private, Public any](private, public string, parsePrivate func([]byte) (Private, error), parsePublic func([]byte) (Public, error)) (pair keyPair, err error) {
	if pair.private, err = loadKey(private, parsePrivate); err != nil {
		return pair, err
	}
	if pair.public, err = loadKey(public, parsePublic); err != nil {
		return pair, err
	}
	signer, signs := pair.private.(crypto.Signer)
	switch {
	case !signs && pair.public == nil:
		return pair, errors.New("jwt needs priv-key=FILE, or pub-key=FILE to verify tokens that are signed elsewhere")
	case !signs:
	case pair.public == nil:
		pair.public = signer.Public()
	case !signer.Public().(interface{ Equal(crypto.PublicKey) bool }).Equal(pair.public):
		return pair, fmt.Errorf("%q and %q are not the halves of one key", private, public)
	}
	return pair, nil
}

// loadKey returns nil if no file is named.
func loadKey[Key any](file string, parse func([]byte) (Key, error)) (any, error) {
	if file == "" {
		return nil, nil
	}
	content, err := pki.ReadKey(file)
	if err != nil {
		return nil, err
	}
	key, err := parse(content)
	if err != nil {
		return nil, fmt.Errorf("%q holds no key of the kind that the option and the sign-method need: %w", file, err)
	}
	return key, nil
}

func (f jwtForm) Life() (auth.Life, error) {
	if f.keys.private == nil {
		return auth.Life{}, errVerifiesOnly
	}
	return auth.Life{TTL: f.ttl}, nil
}

func (f jwtForm) Spell(c auth.Claims) (string, error) {
	claims := jwt.MapClaims{userClaim: c.User, revisionClaim: c.Revision, seedClaim: spellSeed(c.Token), "exp": time.Now().Add(f.ttl).Unix()}
	return jwt.NewWithClaims(f.method, claims).SignedString(f.keys.private)
}

func (f jwtForm) Read(text string) (c auth.Claims, ok bool) {
	claims := jwt.MapClaims{}
	key := func(*jwt.Token) (any, error) { return f.keys.public, nil }
	if _, err := jwt.ParseWithClaims(text, claims, key, jwt.WithValidMethods([]string{f.method.Alg()})); err != nil {
		return c, false
	}
	if expires, _ := claims.GetExpirationTime(); expires != nil { // a malformed one has been refused
		c.Expires = expires.Time
	}
	seed, _ := claims[seedClaim].(string)
	user, named := claims[userClaim].(string)
	revision, numbered := claims[revisionClaim].(float64)
	c.Token, c.User, c.Revision = readSeed(seed), user, uint64(min(max(revision, 0), 1<<63))
	return c, named && numbered
}
