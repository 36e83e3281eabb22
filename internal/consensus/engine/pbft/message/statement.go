package message

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// Limits that the encodings rely on.
const (
	// MaxVoters keeps a new-view message, which grows with their square, small.
	MaxVoters = 16
	// Window is L, the distance from the low watermark to the high one (§4.3).
	Window = 64
)

// A View is a period with one primary. Its high half is the era, which counts
// readmissions, and its low half counts the view changes within that era.
type View uint64

// An Era is a period in which every voter has one incarnation.
type Era uint32

// FirstView returns the view in which the era begins.
func (e Era) FirstView() View { return View(e) << 32 }

// Era returns the era that v is part of.
func (v View) Era() Era { return Era(v >> 32) }

// Epoch returns v as a term. Those begin at one, as etcd's clients take zero for none.
func (v View) Epoch() uint64 { return uint64(v) + 1 }

// Primary returns the place of v's primary among so many voters.
func (v View) Primary(voters int) Voter {
	return Voter((uint64(v.Era()) + uint64(v-v.Era().FirstView())) % uint64(voters))
}

// A Voter is a place in the list of voters, which is sorted by name.
type Voter uint8

// A Digest is a SHA-256 hash.
type Digest = [32]byte

// BatchDigest returns the digest of a batch: zero for an empty one.
func BatchDigest(batch []byte) Digest {
	if len(batch) == 0 {
		return Digest{}
	}
	return sha256.Sum256(batch)
}

// An Entry is what is agreed on for one slot. The zero Entry is the paper's null
// request.
type Entry struct {
	Batch Digest
	// Step is the log time that has passed since the slot before. It counts only
	// if that slot's EngineState begins with Parent, as the primary took it to.
	Step   time.Duration
	Parent uint64
	// Readmits is set if the entry gives a voter's place to a new incarnation.
	Readmits Application
}

// Digest returns what votes name the entry by.
func (e Entry) Digest() Digest { return sha256.Sum256(e.appendTo(make([]byte, 0, 128))) }

func (e Entry) appendTo(b []byte) []byte {
	b = wire.AppendWord(wire.AppendInt(append(b, e.Batch[:]...), e.Step), e.Parent)
	if b = wire.AppendBool(b, e.Readmits.ID != 0); e.Readmits.ID != 0 {
		b = e.Readmits.appendTo(b)
	}
	return b
}

func readEntry(in *wire.Reader) Entry {
	e := Entry{Batch: readDigest(in), Step: time.Duration(in.Int()), Parent: in.Word()}
	if in.Bool() {
		e.Readmits = readApplication(in)
	}
	if e.Step < 0 || e.Step > engine.TickInterval {
		in.Fail()
	}
	return e
}

// A Claim says what a Statement states.
type Claim byte

// The claims. Fields of a Statement that a claim does not name are zero.
const (
	// Prepares: in View, Slot has the entry with Digest and no other. From the
	// primary this is the pre-prepare.
	Prepares Claim = iota + 1
	// Commits: the signer has, on disk, a quorum's Prepares for the same.
	Commits
	// Reached: the signer has decided through Slot, whose EngineState is Digest.
	Reached
	// Complains: the signer would like View to end.
	Complains
	// Moves: the signer votes in no view before View, and Digest covers what it
	// has prepared.
	Moves
	// Applies: in the era that View begins, the signer's incarnation is Slot.
	Applies
)

// A Statement is all that a voter ever signs.
type Statement struct {
	Claim  Claim
	View   View
	Slot   engine.Slot
	Digest Digest
}

// Bytes returns what is signed.
func (s Statement) Bytes() []byte { return s.appendTo(make([]byte, 0, 56)) }

func (s Statement) String() string {
	return fmt.Sprintf("claim %d, view %d, slot %d, digest %x", s.Claim, s.View, s.Slot, s.Digest)
}

func (s Statement) appendTo(b []byte) []byte {
	return append(wire.AppendUint(wire.AppendUint(append(b, byte(s.Claim)), s.View), s.Slot), s.Digest[:]...)
}

func readStatement(in *wire.Reader) Statement {
	return Statement{Claim: Claim(in.Byte()), View: View(in.Uint()), Slot: engine.Slot(in.Uint()), Digest: readDigest(in)}
}

// A Vote is one voter's signature.
type Vote struct {
	Voter     Voter
	Signature engine.Signature
}

const voteSize = 1 + len(engine.Signature{})

func (v Vote) appendTo(b []byte) []byte { return append(append(b, byte(v.Voter)), v.Signature[:]...) }

func readVote(in *wire.Reader) Vote {
	return Vote{Voter: Voter(in.Byte()), Signature: readSignature(in)}
}

// A Certificate is a statement with the votes of several voters, in the order of
// their places.
type Certificate struct {
	Statement
	Votes []Vote
}

func (c Certificate) appendTo(b []byte) []byte {
	return appendList(slices.Grow(c.Statement.appendTo(b), 1+voteSize*len(c.Votes)), c.Votes)
}

func readCertificate(in *wire.Reader) Certificate {
	return Certificate{Statement: readStatement(in), Votes: wire.ReadList(in, MaxVoters, func() Vote { return readVote(in) })}
}

// A Proof is an entry with a certificate that it was prepared, or committed.
type Proof struct {
	Entry Entry
	Certificate
}

// Encode returns the form in which a proof of commitment is kept and passed on.
func (p Proof) Encode() []byte { return p.appendTo(make([]byte, 0, 128+voteSize*len(p.Votes))) }

// DecodeProof undoes Proof.Encode.
func DecodeProof(b []byte) (Proof, error) {
	in := wire.NewReader(b)
	p := readProof(in)
	return p, in.Finish()
}

func (p Proof) appendTo(b []byte) []byte { return p.Certificate.appendTo(p.Entry.appendTo(b)) }

func readProof(in *wire.Reader) Proof {
	return Proof{Entry: readEntry(in), Certificate: readCertificate(in)}
}

func readDigest(in *wire.Reader) (d Digest) {
	copy(d[:], in.Take(len(d)))
	return d
}

func readSignature(in *wire.Reader) (s engine.Signature) {
	copy(s[:], in.Take(len(s)))
	return s
}

func appendList[T interface{ appendTo([]byte) []byte }](b []byte, items []T) []byte {
	return wire.AppendList(b, items, func(b []byte, item T) []byte { return item.appendTo(b) })
}
