package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"time"
)

// A browser takes Ed25519 nowhere in TLS: not for a server, a client or their CA. So
// only a member, who may have to sign votes, is given such a key.

func newP256Key() crypto.Signer {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // that source cannot fail
	return key
}

// MakeForBrowsers is [Make] for members that a browser can connect to, and that cannot
// sign votes. It is an error if a key that is there would keep a browser out.
func MakeForBrowsers(dir string, holders []Holder, now time.Time) ([]Result, error) {
	if err := CheckAll(holders); err != nil {
		return nil, err
	}
	if isEd25519(KeyFile(dir, caName)) {
		return nil, fmt.Errorf("the CA in %q has an Ed25519 key, which browsers refuse; make a new CA in another directory", dir)
	}
	for _, h := range holders {
		if path := KeyFile(dir, h.Name); isEd25519(path) {
			return nil, fmt.Errorf("%q is an Ed25519 key, which browsers refuse; remove it and its certificate, "+
				"or under pbft, which needs it, ask for another name", path)
		}
	}
	return makeWith(newP256Key, dir, holders, now)
}

func isEd25519(keyFile string) bool {
	key, _ := loadKey(keyFile) // one that is missing is made later, and one that is damaged is reported
	_, is := key.(ed25519.PrivateKey)
	return is
}
