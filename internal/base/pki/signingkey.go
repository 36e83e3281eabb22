package pki

import (
	"crypto/ed25519"
	"crypto/x509"
	"fmt"
)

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
