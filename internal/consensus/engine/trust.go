package engine

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/synod/synod/internal/base/process"
)

// This file is what an engine needs beyond the rest if members may lie.

// A NameHash is a short hash of a node's name. Where members may lie it is the low
// half of each NodeID, so a node whose name is certain cannot claim another's id.
type NameHash uint32

// HashName returns the hash of a name, which is never zero.
func HashName(name string) NameHash {
	sum := sha256.Sum256([]byte(name))
	return NameHash(binary.LittleEndian.Uint32(sum[:]) | 1)
}

// NameHash returns the part of id that all incarnations of its name share.
func (id NodeID) NameHash() NameHash { return NameHash(id) }

// SameName reports whether two ids share that part.
func (id NodeID) SameName(other NodeID) bool { return id.NameHash() == other.NameHash() }

// Tolerated returns f, the most traitors that so many voters can bear.
func Tolerated(voters int) int { return (voters - 1) / 3 }

// ByzantineQuorum returns the least number such that any two groups of that size
// share f+1 voters, and so an honest one.
func ByzantineQuorum(voters int) int { return (voters + Tolerated(voters) + 2) / 2 }

// A Signature is that of Ed25519, or of the simulator's stand-in for it.
type Signature = [64]byte

// A Signer signs and checks for one member of one cluster. A signature made for
// another cluster, or for anything but an engine, does not pass.
type Signer interface {
	Sign(message []byte) Signature
	// Verify checks a signature against the key that was pinned at bootstrap.
	Verify(voter string, message []byte, signature Signature) bool
	// Vet returns an error unless every request in the batch is signed by a node
	// that may make it.
	Vet(batch []byte) error
}

// A Skeptic is an engine that replaces a leader which is alive but does not do
// its job.
type Skeptic interface {
	// Awaiting says since when the leader has owed this node a decision: the
	// earliest such time, which may lie ahead, or process.Never.
	Awaiting(since process.Time)
}

// A CertifiedSnapshot is one that at least one honest voter says it has.
type CertifiedSnapshot struct {
	Slot   Slot
	Size   int64
	Digest [32]byte
	// Sources are the voters that say so.
	Sources []NodeID
}

// A Fault is something that a peer was caught at.
type Fault struct {
	By   NodeID
	Kind FaultKind
	// Detail is for the operator. Of an equivocation it gives both statements,
	// with their signatures.
	Detail string
}

// A FaultKind classifies a Fault.
type FaultKind uint8

// The kinds of fault.
const (
	// Forgery is a bad signature or certificate. No honest node sends one.
	Forgery FaultKind = iota
	// OutOfWindow is a message for a slot that is too far ahead. An honest peer
	// sends these to a node that lags.
	OutOfWindow
	// Equivocation is a pair of signed statements that contradict each other.
	Equivocation
)
