package auth

import (
	"crypto/ed25519"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/machine"
)

// A Seed is a private key of Ed25519. A token is a random one, and each password gives one.
type Seed [ed25519.SeedSize]byte

// A Key is the public key of a [Seed].
type Key [ed25519.PublicKeySize]byte

// String keeps a seed out of whatever prints it.
func (Seed) String() string { return "(secret)" }

// Key takes some microseconds.
func (s Seed) Key() Key { return Key(ed25519.NewKeyFromSeed(s[:])[ed25519.SeedSize:]) }

func (s Seed) sign(message []byte) []byte { return ed25519.Sign(ed25519.NewKeyFromSeed(s[:]), message) }

func (k Key) verifies(message, signature []byte) bool {
	return ed25519.Verify(k[:], message, signature)
}

// Claims are what the text of a token says, once its signature, if it has one, has been checked.
type Claims struct {
	// Token is nil for a JWT that was signed elsewhere, and which has no login. That is good
	// for User unless its password was set after Revision.
	Token    *Seed
	User     string
	Revision uint64
	// Expires is zero if the text itself never does.
	Expires time.Time
}

// What is signed begins with its purpose and its origin, so that a signature is good for nothing else.
func preamble(purpose string, by machine.Origin) []byte {
	return wire.AppendWord(wire.AppendWord(wire.AppendBytes(nil, purpose), by.Cluster), by.Node)
}

// A Proof shows that one origin holds a token. Where origins are trusted it has no signature.
type Proof struct {
	Key       Key
	Signature []byte
}

// Prove returns an origin's proof of a token.
func Prove(token Seed, by machine.Origin) Proof {
	p := Proof{Key: token.Key()}
	if by.Proven() {
		p.Signature = token.sign(p.message(by))
	}
	return p
}

func (p Proof) message(by machine.Origin) []byte {
	return append(preamble("synod token", by), p.Key[:]...)
}

func (p Proof) holds(by machine.Origin) bool {
	return !by.Proven() || p.Key.verifies(p.message(by), p.Signature)
}

// A Life says how long a login lasts, in log time.
type Life struct {
	TTL time.Duration
	// Slides says that each refresh gives it the whole TTL again.
	Slides bool
}

// A Login makes a token stand for a user, whose password its origin has checked.
type Login struct {
	Caller Caller
	Life   Life
	Token  Proof
	// Signature is made with the password's seed. Where origins are trusted there is none.
	Signature []byte
}

// Sign proves that an origin was given the password.
func (l *Login) Sign(password Seed, by machine.Origin) { l.Signature = password.sign(l.message(by)) }

func (l *Login) message(by machine.Origin) []byte {
	return append(appendLife(AppendCaller(preamble("synod login", by), l.Caller), l.Life), l.Token.Key[:]...)
}
