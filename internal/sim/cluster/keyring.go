package cluster

import (
	"crypto/sha256"

	"github.com/synod/synod/internal/consensus/engine"
)

// A keyring stands in for Ed25519, which would take most of a run's time. Its key
// is its name, and its signature a hash of the two. Anyone could forge that, but
// a simulated traitor is given no keyring except its own.
type keyring string

func (k keyring) Key() []byte        { return []byte(k) }
func (k keyring) Credential() []byte { return []byte(k) }

func (keyring) Identify(credential []byte) (name string, key []byte, ok bool) {
	return string(credential), credential, len(credential) > 0
}

func (k keyring) Sign(message []byte) (signature engine.Signature) {
	var buffer [128]byte
	sum := sha256.Sum256(append(append(append(buffer[:0], k...), 0), message...))
	copy(signature[:], sum[:])
	return signature
}

func (keyring) Verify(key, message []byte, signature engine.Signature) bool {
	return keyring(key).Sign(message) == signature
}
