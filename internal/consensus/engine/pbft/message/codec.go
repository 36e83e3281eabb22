package message

import (
	"slices"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

type kind byte

const (
	kindPrePrepare kind = iota + 1
	kindPrepare
	kindCommit
	kindCheckpoint
	kindStable
	kindComplaint
	kindGrounds
	kindViewChange
	kindNewView
	kindStatus
	kindAsk
	kindDecisions
	kindApplication
	kindEquivocation
	kindPrepared
	kindLearned
	kindDecided
	kindCovered
)

func (PrePrepare) kind() kind   { return kindPrePrepare }
func (Prepare) kind() kind      { return kindPrepare }
func (Commit) kind() kind       { return kindCommit }
func (Checkpoint) kind() kind   { return kindCheckpoint }
func (Stable) kind() kind       { return kindStable }
func (Complaint) kind() kind    { return kindComplaint }
func (Grounds) kind() kind      { return kindGrounds }
func (ViewChange) kind() kind   { return kindViewChange }
func (NewView) kind() kind      { return kindNewView }
func (Status) kind() kind       { return kindStatus }
func (Ask) kind() kind          { return kindAsk }
func (Decisions) kind() kind    { return kindDecisions }
func (Application) kind() kind  { return kindApplication }
func (Equivocation) kind() kind { return kindEquivocation }
func (Prepared) kind() kind     { return kindPrepared }
func (Learned) kind() kind      { return kindLearned }
func (Decided) kind() kind      { return kindDecided }
func (Covered) kind() kind      { return kindCovered }

// Encode returns the head of a packet or of a record.
func Encode(m Message) []byte { return m.appendTo(append(make([]byte, 0, 192), byte(m.kind()))) }

// Decode undoes Encode.
func Decode(head []byte) (Message, error) {
	in := wire.NewReader(head)
	m := read(in)
	return m, in.Finish()
}

func read(in *wire.Reader) Message {
	switch kind(in.Byte()) {
	case kindPrePrepare:
		return readPrePrepare(in)
	case kindPrepare:
		return readPrepare(in)
	case kindCommit:
		return readCommit(in)
	case kindCheckpoint:
		return readCheckpoint(in)
	case kindStable:
		return Stable{readCertificate(in)}
	case kindComplaint:
		return Complaint{View: View(in.Uint()), Signature: readSignature(in)}
	case kindGrounds:
		return Grounds{readCertificate(in)}
	case kindViewChange:
		return readViewChange(in)
	case kindNewView:
		return readNewView(in)
	case kindStatus:
		return readStatus(in)
	case kindAsk:
		return Ask{From: engine.Slot(in.Uint())}
	case kindDecisions:
		return Decisions{}
	case kindApplication:
		return readApplication(in)
	case kindEquivocation:
		return readEquivocation(in)
	case kindPrepared:
		return Prepared{readProof(in)}
	case kindLearned:
		return Learned{Slot: engine.Slot(in.Uint()), Batch: readDigest(in)}
	case kindDecided:
		return Decided{Slot: engine.Slot(in.Uint()), Entry: readEntry(in)}
	case kindCovered:
		return Covered{Slot: engine.Slot(in.Uint())}
	}
	in.Fail()
	return nil
}

var kindNames = [...]string{
	kindPrePrepare: "pre-prepare", kindPrepare: "prepare", kindCommit: "commit",
	kindCheckpoint: "checkpoint", kindStable: "stable", kindComplaint: "complaint",
	kindGrounds: "grounds", kindViewChange: "view-change", kindNewView: "new-view",
	kindStatus: "status", kindAsk: "ask", kindDecisions: "decisions",
	kindApplication: "application", kindEquivocation: "equivocation",
}

// Kinds returns the names that Peek gives.
func Kinds() []string { return slices.Clone(kindNames[1:]) }

// Peek tells an observer, such as the simulator, a message's kind, and the epoch
// of its view if it begins with one.
func Peek(head []byte) (name string, epoch uint64) {
	in := wire.NewReader(head)
	k := kind(in.Byte())
	if int(k) < len(kindNames) {
		name = kindNames[k]
	}
	switch k {
	case kindPrePrepare, kindPrepare, kindCommit, kindComplaint, kindViewChange, kindNewView, kindStatus:
		epoch = View(in.Uint()).Epoch()
	default:
	}
	return name, epoch
}
