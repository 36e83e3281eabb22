package message

import (
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// A journal record is a PrePrepare with its batch, Stable, Grounds or a NewView,
// each as it was accepted, or one of these, which are never sent.
type (
	// Prepared backs a commit vote.
	Prepared struct{ Proof }
	// Learned comes with the batch of a slot that was decided without this node.
	Learned struct {
		Slot  engine.Slot
		Batch Digest
	}
	// Decided comes with the encoded Proof of the next slot, in place of a batch.
	Decided struct {
		Slot  engine.Slot
		Entry Entry
	}
	// Covered says that records may be gone, as there is a snapshot of this slot.
	Covered struct{ Slot engine.Slot }
)

func (m Learned) appendTo(b []byte) []byte { return append(wire.AppendUint(b, m.Slot), m.Batch[:]...) }

func (m Decided) appendTo(b []byte) []byte { return m.Entry.appendTo(wire.AppendUint(b, m.Slot)) }

func (m Covered) appendTo(b []byte) []byte { return wire.AppendUint(b, m.Slot) }
