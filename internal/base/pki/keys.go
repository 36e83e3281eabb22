package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"fmt"
)

// NewKey returns a new Ed25519 key.
func NewKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil) // the default source cannot fail
	return key
}

func newP256Key() crypto.Signer {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // that source cannot fail
	return key
}

// openKey reads a key, or makes it if it is missing.
func openKey(path string, newKey func() crypto.Signer) (crypto.Signer, error) {
	if exists(path) {
		return loadKey(path)
	}
	key := newKey()
	return key, createKey(path, key)
}

func createKey(path string, key crypto.Signer) error {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return create(path, 0o600, "PRIVATE KEY", der)
}

func loadKey(path string) (crypto.Signer, error) {
	content, err := ReadKey(path)
	if key, ok := firstKey[crypto.Signer](content); ok || err != nil {
		return key, err
	}
	return nil, fmt.Errorf("%q is not a private key in PKCS #8 PEM form; remove it to have a new one made", path)
}

// firstKey returns the first private key of type K in a PEM file.
func firstKey[K any](content []byte) (key K, ok bool) {
	for _, block := range blocksOf(content) {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // nil if it fails
		if key, ok = parsed.(K); ok {
			break
		}
	}
	return key, ok
}

func isEd25519(keyFile string) bool {
	key, _ := loadKey(keyFile) // one that is missing is made later, and one that is damaged is reported
	_, is := key.(ed25519.PrivateKey)
	return is
}

// MakeSigningKey writes a new Ed25519 key to a file that must not exist.
func MakeSigningKey(path string) (ed25519.PrivateKey, error) {
	key := NewKey()
	return key, createKey(path, key)
}

// LoadSigningKey reads what MakeSigningKey or "openssl genpkey -algorithm ed25519" wrote.
func LoadSigningKey(path string) (ed25519.PrivateKey, error) {
	content, err := readPEM(path)
	if key, ok := firstKey[ed25519.PrivateKey](content); ok || err != nil {
		return key, err
	}
	return nil, fmt.Errorf("%q is not an unencrypted Ed25519 private key in PKCS #8 PEM form", path)
}
