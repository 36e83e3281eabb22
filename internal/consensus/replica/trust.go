package replica

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// A member with a Keyring is wary: it expects some of its peers to lie, and takes
// no one peer's word for anything. These files hold what that adds:
//
//	trust.go     who sent a frame, and who made a request
//	vouching.go  which charter is the cluster's, and which snapshot
//	appeals.go   holding the leader to its job
//	conduct.go   what peers were caught at

// A Keyring signs as one node, and checks what others signed.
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

func (r *Replica) wary() bool { return r.cfg.Keyring != nil }

// origin is what this member's requests and session go under. A signature shows
// only the name, so a wary member's origin is its name's tag.
func (r *Replica) origin() engine.NodeID {
	if r.wary() {
		return engine.NodeID(r.identity.ID.Tag())
	}
	return r.identity.ID
}

// sameNode tells incarnations apart, unless this member is wary. Its peers go by
// names, and must reach a voter that has lost its disk to give it its seat back.
func (r *Replica) sameNode(a, b engine.NodeID) bool {
	return a == b || r.wary() && a.Tag() == b.Tag()
}

var (
	errOtherName = errors.New("it claims the identity of another name than its certificate's")
	errOtherKey  = errors.New("its key is not the one that was pinned for its name at founding")
)

// authenticate holds a frame's sender to the name and key of its connection.
func (r *Replica) authenticate(e envelope, f frame) error {
	if k, ok := f.(knock); ok && k.name != e.name || e.name == "" || e.from.Tag() != engine.TagOf(e.name) {
		return errOtherName
	}
	if voter, key, ok := r.identity.Bootstrap.VoterTagged(e.from.Tag()); ok && (voter != e.name || !bytes.Equal(key, e.key)) {
		return errOtherKey
	}
	return nil
}

// checkPlace returns an error unless this node is what the charter takes it for.
func (r *Replica) checkPlace(c datadir.Bootstrap) error {
	name := r.cfg.Self.Name
	switch voter, key, votes := c.VoterTagged(engine.TagOf(name)); {
	case votes && (r.cfg.Observer || voter != name):
		return fmt.Errorf("%q is a voter of this cluster, so an observer cannot be called %q", voter, name)
	case !votes && !r.cfg.Observer:
		return fmt.Errorf("%q is not a voter of this cluster; start it as an observer", name)
	case votes && !bytes.Equal(key, r.cfg.Keyring.Key()):
		return fmt.Errorf("the key of %q is not the one that was pinned at founding; start it with that key", name)
	case !r.cfg.agreesOnWriters(c):
		return fmt.Errorf("the writers were fixed at founding as %s, and cannot be %q", c.DescribeWriters(), r.cfg.Writers)
	}
	return nil
}

// notary is the engine.Notary of one cluster. It also signs requests.
type notary struct {
	keyring Keyring
	charter datadir.Bootstrap
	cluster uint64
	reader  apply.Reader
}

// What is signed begins with its purpose and the cluster, so that a signature is
// good for nothing else.
const (
	signsVote byte = iota + 1
	signsRequest
	signsConsent
)

func (n *notary) signed(purpose byte, message []byte) []byte {
	return append(wire.AppendWord(append(make([]byte, 0, 9+len(message)), purpose), n.cluster), message...)
}

func (n *notary) signedRequest(item []byte) []byte {
	digest := sha256.Sum256(item)
	return n.signed(signsRequest, digest[:])
}

func (n *notary) Sign(message []byte) engine.Signature {
	return n.keyring.Sign(n.signed(signsVote, message))
}

func (n *notary) Verify(voter string, message []byte, signature engine.Signature) bool {
	i := slices.IndexFunc(n.charter.Founders, func(m engine.Member) bool { return m.Name == voter })
	return i >= 0 && n.keyring.Verify(n.charter.Keys[i], n.signed(signsVote, message), signature)
}

func (n *notary) Vet(batch []byte) error {
	if u, ok := apply.ReadRaise(batch); ok {
		return n.vetRaise(u)
	}
	items, err := n.reader.ReadSigned(batch, maxBatchItems)
	for i := 0; err == nil && i < len(items); i++ {
		err = n.vetItem(items[i])
	}
	return err
}

func (n *notary) vetItem(item apply.SignedItem) error {
	name, key, known := n.charter.VoterTagged(item.Origin.Tag())
	if !known {
		name, key, known = n.keyring.Identify(item.Credential)
	}
	switch {
	case !known || item.Origin != engine.NodeID(engine.TagOf(name)):
		return errors.New("its origin is not known")
	case item.Writes && !n.charter.MayWrite(name):
		return fmt.Errorf("%q is not a writer", name)
	case !n.keyring.Verify(key, n.signedRequest(item.Item), item.Signature):
		return fmt.Errorf("%q did not sign it", name)
	}
	return nil
}

// seal returns an opening or a bundle of this member's, in the form to send.
func (r *Replica) seal(item []byte) []byte {
	if !r.wary() {
		return item
	}
	signed := apply.Signed{Signature: r.cfg.Keyring.Sign(r.notary.signedRequest(item)), Item: item}
	if r.cfg.Observer {
		signed.Credential = r.cfg.Keyring.Credential()
	}
	return signed.Encode()
}
