package pki

import (
	"bytes"
	"crypto/ed25519"
	"crypto/fips140"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// MaxCredential bounds a certificate that a Keyring will look at, in bytes.
	MaxCredential = 4096
	maxRemembered = 256
)

// The key also signs TLS handshakes, parts of which the other end chooses. With a
// context (Ed25519ctx, RFC 8032) no such signature can pass for a vote.
var signing = &ed25519.Options{Context: "synod"}

// A Keyring signs as one member, and checks what the others signed. Its methods
// may be called from any goroutine. The slices that they return must not be changed.
type Keyring struct {
	private    ed25519.PrivateKey
	credential []byte
	cas        *x509.CertPool

	mu sync.Mutex
	// known holds only good credentials, so forgeries cannot push them out.
	known map[[sha256.Size]byte]holder
}

type holder struct {
	name string
	key  ed25519.PublicKey
}

// NewKeyring returns the keyring of a member whose key is Ed25519, and whose
// certificate was issued by one of cas directly.
func NewKeyring(certificate tls.Certificate, cas *x509.CertPool) (*Keyring, error) {
	if cas == nil {
		return nil, errors.New("a pool of CA certificates is required")
	}
	if fips140.Enforced() {
		return nil, errors.New("votes are signed with Ed25519ctx, which GODEBUG=fips140=only forbids; use fips140=on, or another engine")
	}
	chain, err := parseChain(certificate)
	if err != nil {
		return nil, err
	}
	private, ok := certificate.PrivateKey.(ed25519.PrivateKey)
	if !ok {
		return nil, fmt.Errorf("%s has an %v key, and signing votes takes an Ed25519 private key, such as synod certs makes without --browser",
			describe(chain[0]), chain[0].PublicKeyAlgorithm)
	}
	k := &Keyring{private: private, credential: chain[0].Raw, cas: cas.Clone(), known: map[[sha256.Size]byte]holder{}}
	if _, err := k.examine(k.credential); err != nil {
		return nil, fmt.Errorf("signing votes takes a member's certificate whose issuer is among the trusted CAs: %s", Explain(err))
	}
	return k, nil
}

// Keyring is [NewKeyring] for this member.
func (id *Identity) Keyring() (*Keyring, error) { return NewKeyring(id.certificate, id.cas) }

// Key returns this member's public key.
func (k *Keyring) Key() []byte { return k.private.Public().(ed25519.PublicKey) }

// Credential returns this member's certificate, in DER.
func (k *Keyring) Credential() []byte { return k.credential }

// Sign signs a message as this member.
func (k *Keyring) Sign(message []byte) [64]byte {
	signature, err := k.private.Sign(nil, message, signing)
	if err != nil {
		panic(err) // only bad options fail
	}
	return [64]byte(signature)
}

// Verify reports whether the holder of key, which may be any bytes, signed message.
func (*Keyring) Verify(key, message []byte, signature [64]byte) bool {
	return len(key) == ed25519.PublicKeySize && ed25519.VerifyWithOptions(key, message, signature[:], signing) == nil
}

// Identify returns the name and Ed25519 key in a credential, if that is a peer
// certificate of a trusted CA. It ignores dates.
func (k *Keyring) Identify(credential []byte) (name string, key []byte, ok bool) {
	digest := sha256.Sum256(credential)
	k.mu.Lock()
	h, ok := k.known[digest]
	k.mu.Unlock()
	if ok {
		return h.name, h.key, true
	}
	h, err := k.examine(credential)
	if err != nil {
		return "", nil, false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.known) == maxRemembered {
		clear(k.known)
	}
	k.known[digest] = h
	return h.name, h.key, true
}

func (k *Keyring) examine(credential []byte) (holder, error) {
	if len(credential) > MaxCredential {
		return holder{}, fmt.Errorf("the certificate is over %d bytes", MaxCredential)
	}
	leaf, err := x509.ParseCertificate(credential)
	if err != nil {
		return holder{}, err
	}
	key, ok := leaf.PublicKey.(ed25519.PublicKey)
	if !ok {
		return holder{}, errors.New("the key is not Ed25519")
	}
	// Verify always checks dates. So widen the leaf's, which leaves its signed
	// bytes alone, and ask about a time at which the issuer was valid.
	at := time.Unix(0, 0)
	leaf.NotBefore, leaf.NotAfter = time.Time{}, time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	err = verifyPeer(leaf, x509.VerifyOptions{Roots: k.cas, CurrentTime: at})
	if issuer := outOfDate(err); issuer != nil {
		err = verifyPeer(leaf, x509.VerifyOptions{Roots: k.cas, CurrentTime: issuer.NotBefore})
	}
	return holder{leaf.Subject.CommonName, bytes.Clone(key)}, err
}
