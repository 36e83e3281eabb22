package raft

import (
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// A RecordKind is one of the three kinds of journal record. A later record
// supersedes an earlier.
type RecordKind byte

// The kinds of record, with their encodings.
const (
	// StateRecord holds the term and vote: kind term vote commit.
	StateRecord RecordKind = iota + 1
	// EntryRecord replaces any entries from its index on: kind index commit head.
	EntryRecord
	// ResetRecord drops the whole log, which goes on after it: kind index term.
	ResetRecord
)

// A Record is a decoded journal record. Its kind says which fields are set.
type Record struct {
	Kind          RecordKind
	Term          Term
	Vote          engine.NodeID
	Index, Commit Index
	entry         entryHead
}

// Membership returns the one that an entry holds, if any.
func (r Record) Membership() *engine.Membership { return r.entry.membership }

// ReadRecord decodes the head of a journal record.
func ReadRecord(head []byte) (Record, error) {
	in := wire.NewReader(head)
	r := Record{Kind: RecordKind(in.Byte())}
	switch r.Kind {
	case StateRecord:
		r.Term, r.Vote, r.Commit = Term(in.Uint()), engine.NodeID(in.Word()), Index(in.Uint())
	case ResetRecord:
		base := readEntryID(in)
		r.Index, r.Term = base.index, base.term
	case EntryRecord:
		r.Index, r.Commit, r.entry = Index(in.Uint()), Index(in.Uint()), readEntryHead(in)
		if r.Term = r.entry.term; r.Commit >= r.Index || r.Index > maxIndex {
			in.Fail()
		}
	default:
		in.Fail()
	}
	return r, in.Finish()
}
