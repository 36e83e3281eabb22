package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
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
	content, err := readKey(path)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(content); block != nil {
		key, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // nil if it fails
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	return nil, fmt.Errorf("%q is not a private key in PKCS #8 PEM form; remove it to have a new one made", path)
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
	if err != nil {
		return nil, err
	}
	for _, block := range blocksOf(content) {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // nil if it fails
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%q is not an unencrypted Ed25519 private key in PKCS #8 PEM form", path)
}
