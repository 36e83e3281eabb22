// Package password does the slow work on passwords, which must stay off the apply path.
//
// A password is kept twice: as bcrypt's hash, which is what etcd keeps, and as an
// [auth.Verifier], with which other PBFT nodes can check a login. The verifier's seed comes
// from scrypt, at a cost that makes it no cheaper to guess at than the hash.
//
//rules:class free
package password

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/crypto/scrypt"

	"github.com/synod/synod/internal/kv/auth"
)

// The costs are bcrypt's. Each step doubles the work.
const (
	MinCost     = bcrypt.MinCost
	DefaultCost = bcrypt.DefaultCost
	MaxCost     = bcrypt.MaxCost
)

// MaxBytes is the longest password that bcrypt takes.
const MaxBytes = 72

// The reasons to refuse a new password.
var (
	ErrTooLong = errors.New("a password may have at most 72 bytes")
	ErrNotHash = errors.New("the hashed password is not a hash of bcrypt")
)

// Hash returns what is kept of a password.
func Hash(password string, cost int) (auth.Secret, error) {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), cost)
	if errors.Is(err, bcrypt.ErrPasswordTooLong) {
		return auth.Secret{}, ErrTooLong
	} else if err != nil {
		return auth.Secret{}, err
	}
	v := &auth.Verifier{Cost: byte(cost)}
	_, _ = rand.Read(v.Salt[:]) // it never fails
	v.Key = Seed(password, v).Key()
	return auth.Secret{Hash: hash, Verifier: v}, nil
}

// Derive is Hash for founders, who work apart and must all get the same bytes. So the salt comes
// from what sets their cluster apart. bcrypt takes no salt, and the secret has only a verifier.
func Derive(password string, cluster []byte) auth.Secret {
	salt := sha256.Sum256(cluster)
	v := &auth.Verifier{Cost: byte(DefaultCost)}
	copy(v.Salt[:], salt[:])
	v.Key = Seed(password, v).Key()
	return auth.Secret{Verifier: v}
}

// FromHash returns the secret of a password of which only bcrypt's hash is known. It has no verifier.
func FromHash(hash []byte) (auth.Secret, error) {
	const hashBytes = 60
	if _, err := bcrypt.Cost(hash); err != nil || len(hash) > hashBytes {
		return auth.Secret{}, ErrNotHash
	}
	return auth.Secret{Hash: hash}, nil
}

// Matches reports whether password is that of a secret. For the zero secret it takes as long
// as for one of the usual cost, so that the time does not tell which users exist.
func Matches(secret auth.Secret, password string, usualCost int) bool {
	if v := secret.Verifier; len(secret.Hash) == 0 && v != nil {
		return Seed(password, v).Key() == v.Key
	} else if len(secret.Hash) == 0 {
		_, _ = bcrypt.GenerateFromPassword(nil, usualCost) // only its time is wanted
		return false
	}
	return bcrypt.CompareHashAndPassword(secret.Hash, []byte(password)) == nil
}

// Seed returns the private key of a password, by a verifier's salt and cost.
func Seed(password string, v *auth.Verifier) auth.Seed {
	// Memory doubles with each step, up to 32 MiB. After that the passes do, until they take minutes.
	const widest, dearest = 11, 22
	cost := min(int(v.Cost), dearest)
	seed, err := scrypt.Key([]byte(password), v.Salt[:], 16<<min(cost, widest), 8, 1<<max(cost-widest, 0), len(auth.Seed{}))
	if err != nil {
		panic(err) // every cost gives parameters that scrypt takes
	}
	return auth.Seed(seed)
}
