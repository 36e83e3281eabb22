package byzantine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// Keyring signs as one node, and checks what others signed.
type Keyring interface {
	// Key returns this node's public key, and Credential the proof of its name.
	Key() []byte
	Credential() []byte
	// Identify returns what a credential proves. The answer must be the same on
	// every node, at any time.
	Identify(credential []byte) (name string, key []byte, ok bool)
	Sign(message []byte) engine.Signature
	Verify(key, message []byte, signature engine.Signature) bool
}

// A Signer signs and checks the votes of one cluster for its engine, and also requests and consents.
type Signer struct {
	keyring   Keyring
	bootstrap datadir.Bootstrap
	cluster   uint64
	reader    apply.Reader
}

// NewSigner returns the Signer of the cluster with this bootstrap record and id.
func NewSigner(keyring Keyring, bootstrap datadir.Bootstrap, cluster uint64) *Signer {
	return &Signer{keyring: keyring, bootstrap: bootstrap, cluster: cluster}
}

// MaxBatchItems bounds the signatures that one batch can make a voter check.
const MaxBatchItems = 256

// What is signed begins with its purpose and the cluster, so that a signature is
// good for nothing else.
const (
	signsVote byte = iota + 1
	signsRequest
	signsConsent
)

func (s *Signer) signed(purpose byte, message []byte) []byte {
	return append(wire.AppendWord(append(make([]byte, 0, 9+len(message)), purpose), s.cluster), message...)
}

func (s *Signer) signedRequest(item []byte) []byte {
	digest := sha256.Sum256(item)
	return s.signed(signsRequest, digest[:])
}

// Sign signs a vote.
func (s *Signer) Sign(message []byte) engine.Signature {
	return s.keyring.Sign(s.signed(signsVote, message))
}

// Verify checks a voter's vote.
func (s *Signer) Verify(voter string, message []byte, signature engine.Signature) bool {
	i := slices.IndexFunc(s.bootstrap.Founders, func(m engine.Member) bool { return m.Name == voter })
	return i >= 0 && s.keyring.Verify(s.bootstrap.Keys[i], s.signed(signsVote, message), signature)
}

// Vet returns an error unless all that a batch holds is properly signed.
func (s *Signer) Vet(batch []byte) error {
	if u, ok := apply.ReadRaise(batch); ok {
		return s.vetRaise(u)
	}
	items, err := s.reader.ReadSigned(batch, MaxBatchItems)
	for i := 0; err == nil && i < len(items); i++ {
		err = s.vetItem(items[i])
	}
	return err
}

func (s *Signer) vetItem(item apply.SignedItem) error {
	name, key, known := s.bootstrap.PinnedVoter(item.Origin.NameHash())
	if !known {
		name, key, known = s.keyring.Identify(item.Credential)
	}
	switch {
	case !known || item.Origin != engine.NodeID(engine.HashName(name)):
		return errors.New("its origin is not known")
	case item.Writes && !s.bootstrap.MayWrite(name):
		return fmt.Errorf("%q is not a writer", name)
	case !s.keyring.Verify(key, s.signedRequest(item.Item), item.Signature):
		return fmt.Errorf("%q did not sign it", name)
	}
	return nil
}

// VetRequest checks one session request or bundle, and returns whose it is.
func (s *Signer) VetRequest(encoded []byte) (origin engine.NodeID, err error) {
	items, err := s.reader.ReadSigned(encoded, 1)
	if err != nil {
		return 0, err
	}
	return items[0].Origin, s.vetItem(items[0])
}

// SignRequest returns a session request or a bundle in the form to send. An observer's key is not
// in the bootstrap record, so its credential goes along.
func (s *Signer) SignRequest(item []byte, observer bool) []byte {
	signed := apply.Signed{Signature: s.keyring.Sign(s.signedRequest(item)), Item: item}
	if observer {
		signed.Credential = s.keyring.Credential()
	}
	return signed.Encode()
}

func (s *Signer) signedConsent(v version.Number) []byte {
	return s.signed(signsConsent, wire.AppendUint(nil, v))
}

// SignConsent signs this voter's consent to a cluster version.
func (s *Signer) SignConsent(v version.Number) engine.Signature {
	return s.keyring.Sign(s.signedConsent(v))
}

// VerifyConsent checks a voter's consent to a cluster version.
func (s *Signer) VerifyConsent(voter string, v version.Number, signature engine.Signature) bool {
	_, key, votes := s.bootstrap.PinnedVoter(engine.HashName(voter))
	return votes && s.keyring.Verify(key, s.signedConsent(v), signature)
}

var errNoConsent = errors.New("not every voter has consented to the next cluster version")

func (s *Signer) vetRaise(u apply.Raise) error {
	consents := func(voter engine.Member, signature engine.Signature) bool {
		return s.VerifyConsent(voter.Name, u.To, signature)
	}
	if !slices.EqualFunc(s.bootstrap.Founders, u.Consents, consents) {
		return errNoConsent
	}
	return nil
}
