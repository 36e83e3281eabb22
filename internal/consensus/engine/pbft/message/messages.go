package message

import (
	"crypto/sha256"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Message is the head of a packet: a kind, and then the fields in order. The
// transport vouches for the sender, so a message is signed only if its receiver
// may have to show it to a third party.
type Message interface {
	kind() kind
	appendTo(b []byte) []byte
}

type (
	// A PrePrepare gives a slot its entry (§4.2). The batch comes with it.
	PrePrepare struct {
		View      View
		Slot      engine.Slot
		Entry     Entry
		Signature engine.Signature
	}
	// A Prepare accepts one. It repeats the primary's signature, if there was a
	// pre-prepare, so that backups who were told different things have proof.
	Prepare struct {
		View               View
		Slot               engine.Slot
		Digest             Digest
		Signature, Primary engine.Signature
	}
	// A Commit says that its sender has a quorum's prepares.
	Commit struct {
		View      View
		Slot      engine.Slot
		Digest    Digest
		Signature engine.Signature
	}

	// A Checkpoint says that its sender has decided through a slot (§4.3).
	Checkpoint struct {
		Slot      engine.Slot
		Digest    Digest
		Signature engine.Signature
	}
	// Stable passes on a quorum of them.
	Stable struct{ Certificate }

	// A Complaint asks for the end of a view, and binds its sender to nothing.
	Complaint struct {
		View      View
		Signature engine.Signature
	}
	// Grounds are enough complaints to end a view.
	Grounds struct{ Certificate }
	// A ViewChange tells a view's primary what must be kept (§4.4).
	ViewChange struct {
		View View
		// Stable is zero until there has been a stable checkpoint.
		Stable Certificate
		// Prepared has the latest proof for each slot above it, in order.
		Prepared []Proof
		Vote
	}
	// A NewView begins a view. The paper's set O is not sent, since every backup
	// has to work it out anyway.
	NewView struct {
		View    View
		Changes []ViewChange
	}

	// A Status is sent regularly, so that peers can tell what its sender lacks.
	Status struct {
		View View
		// Voting says that the sender may vote, and Active that it has the view's
		// NewView.
		Voting, Active bool
		// The sender's log holds the slots above Released, through Decided.
		Released, Decided, Stable engine.Slot
		// Assigned has bit i set if slot Stable+1+i has its entry in this view.
		Assigned uint64
		Snapshot Snapshot
	}
	// An Ask wants the decisions from a slot on, as soon as there are any.
	Ask struct{ From engine.Slot }
	// Decisions answers it, with two batches a slot: an encoded Proof, and the
	// batch itself.
	Decisions struct{}

	// An Application asks that a voter's new incarnation may vote.
	Application struct {
		Era Era
		ID  engine.NodeID
		Vote
	}
	// An Equivocation proves that a voter has signed two statements which differ
	// in their digests alone.
	Equivocation struct {
		Voter      Voter
		First      Statement
		Other      Digest
		Signatures [2]engine.Signature
	}
)

// A Snapshot identifies a snapshot file, which is the same on every member.
type Snapshot struct {
	Slot   engine.Slot
	Size   int64
	Digest Digest
}

// Statement returns what m's signature is of.
func (m PrePrepare) Statement() Statement {
	return Statement{Prepares, m.View, m.Slot, m.Entry.Digest()}
}

// Statement returns what m's signatures are of.
func (m Prepare) Statement() Statement { return Statement{Prepares, m.View, m.Slot, m.Digest} }

// Statement returns what m's signature is of.
func (m Commit) Statement() Statement { return Statement{Commits, m.View, m.Slot, m.Digest} }

// Statement returns what m's signature is of.
func (m Checkpoint) Statement() Statement {
	return Statement{Claim: Reached, Slot: m.Slot, Digest: m.Digest}
}

// Statement returns what m's signature is of.
func (m Complaint) Statement() Statement { return Statement{Claim: Complains, View: m.View} }

// Statement returns what m's signature is of.
func (m ViewChange) Statement() Statement {
	return Statement{Claim: Moves, View: m.View, Digest: sha256.Sum256(appendList(m.Stable.appendTo(nil), m.Prepared))}
}

// Statement returns what m's signature is of.
func (m Application) Statement() Statement {
	return Statement{Claim: Applies, View: m.Era.FirstView(), Slot: engine.Slot(m.ID)}
}

// Second returns the statement that contradicts m.First.
func (m Equivocation) Second() Statement {
	s := m.First
	s.Digest = m.Other
	return s
}

func (m PrePrepare) appendTo(b []byte) []byte {
	return append(m.Entry.appendTo(wire.AppendUint(wire.AppendUint(b, m.View), m.Slot)), m.Signature[:]...)
}

func readPrePrepare(in *wire.Reader) PrePrepare {
	return PrePrepare{View: View(in.Uint()), Slot: engine.Slot(in.Uint()), Entry: readEntry(in), Signature: readSignature(in)}
}

func (m Prepare) appendTo(b []byte) []byte {
	return append(Commit{m.View, m.Slot, m.Digest, m.Signature}.appendTo(b), m.Primary[:]...)
}

func readPrepare(in *wire.Reader) Prepare {
	c := readCommit(in)
	return Prepare{View: c.View, Slot: c.Slot, Digest: c.Digest, Signature: c.Signature, Primary: readSignature(in)}
}

func (m Commit) appendTo(b []byte) []byte {
	return append(append(wire.AppendUint(wire.AppendUint(b, m.View), m.Slot), m.Digest[:]...), m.Signature[:]...)
}

func readCommit(in *wire.Reader) Commit {
	return Commit{View: View(in.Uint()), Slot: engine.Slot(in.Uint()), Digest: readDigest(in), Signature: readSignature(in)}
}

func (m Checkpoint) appendTo(b []byte) []byte {
	return append(append(wire.AppendUint(b, m.Slot), m.Digest[:]...), m.Signature[:]...)
}

func readCheckpoint(in *wire.Reader) Checkpoint {
	return Checkpoint{Slot: engine.Slot(in.Uint()), Digest: readDigest(in), Signature: readSignature(in)}
}

func (m Complaint) appendTo(b []byte) []byte {
	return append(wire.AppendUint(b, m.View), m.Signature[:]...)
}

func (m ViewChange) appendTo(b []byte) []byte {
	return m.Vote.appendTo(appendList(m.Stable.appendTo(wire.AppendUint(b, m.View)), m.Prepared))
}

func readViewChange(in *wire.Reader) ViewChange {
	proof := func() Proof { return readProof(in) }
	return ViewChange{View: View(in.Uint()), Stable: readCertificate(in), Prepared: wire.ReadList(in, Window, proof), Vote: readVote(in)}
}

func (m NewView) appendTo(b []byte) []byte { return appendList(wire.AppendUint(b, m.View), m.Changes) }

func readNewView(in *wire.Reader) NewView {
	return NewView{View: View(in.Uint()), Changes: wire.ReadList(in, MaxVoters, func() ViewChange { return readViewChange(in) })}
}

func (m Status) appendTo(b []byte) []byte {
	b = wire.AppendBool(wire.AppendBool(wire.AppendUint(b, m.View), m.Voting), m.Active)
	b = wire.AppendUint(wire.AppendUint(wire.AppendUint(wire.AppendUint(b, m.Released), m.Decided), m.Stable), m.Assigned)
	return append(wire.AppendInt(wire.AppendUint(b, m.Snapshot.Slot), m.Snapshot.Size), m.Snapshot.Digest[:]...)
}

func readStatus(in *wire.Reader) Status {
	return Status{
		View: View(in.Uint()), Voting: in.Bool(), Active: in.Bool(),
		Released: engine.Slot(in.Uint()), Decided: engine.Slot(in.Uint()), Stable: engine.Slot(in.Uint()), Assigned: in.Uint(),
		Snapshot: Snapshot{Slot: engine.Slot(in.Uint()), Size: in.Int(), Digest: readDigest(in)},
	}
}

func (m Ask) appendTo(b []byte) []byte { return wire.AppendUint(b, m.From) }

func (Decisions) appendTo(b []byte) []byte { return b }

func (m Application) appendTo(b []byte) []byte {
	return m.Vote.appendTo(wire.AppendWord(wire.AppendUint(b, uint64(m.Era)), m.ID))
}

func readApplication(in *wire.Reader) Application {
	era := in.Uint()
	m := Application{Era: Era(era), ID: engine.NodeID(in.Word()), Vote: readVote(in)}
	if uint64(m.Era) != era || m.ID == 0 {
		in.Fail()
	}
	return m
}

func (m Equivocation) appendTo(b []byte) []byte {
	b = append(m.First.appendTo(append(b, byte(m.Voter))), m.Other[:]...)
	return append(append(b, m.Signatures[0][:]...), m.Signatures[1][:]...)
}

func readEquivocation(in *wire.Reader) Equivocation {
	return Equivocation{
		Voter: Voter(in.Byte()), First: readStatement(in), Other: readDigest(in),
		Signatures: [2]engine.Signature{readSignature(in), readSignature(in)},
	}
}
