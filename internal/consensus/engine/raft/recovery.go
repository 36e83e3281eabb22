package raft

import (
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

func (r *Raft) saveState() engine.WriteSeq {
	r.disk.Decided = r.commit
	b := wire.AppendUint([]byte{byte(StateRecord)}, r.term)
	return r.out.Append(wire.AppendUint(wire.AppendWord(b, r.vote), r.commit), nil)
}

// RecordDecided implements engine.Engine.
func (r *Raft) RecordDecided() {
	if r.commit > r.disk.Decided {
		r.saveState()
	}
}

func (r *Raft) appendEntry(head entryHead, batch []byte) {
	r.disk.Decided = r.commit
	b := append(make([]byte, 0, 32), byte(EntryRecord))
	b = wire.AppendUint(wire.AppendUint(b, r.log.lastIndex()+1), r.commit)
	r.log.append(head, r.out.Append(head.appendTo(b), batch), len(batch))
}

func (r *Raft) resetLog(base entryID) {
	r.log = log{base: base}
	r.out.Append(base.appendTo([]byte{byte(ResetRecord)}), nil)
}

// durableIndex returns the last index whose entry is on this node's disk.
func (r *Raft) durableIndex() Index {
	if n := len(r.log.entries); n == 0 || r.log.entries[n-1].write <= r.disk.Durable {
		return r.log.lastIndex()
	}
	return r.log.lastWhere(func(e *entry) bool { return e.write <= r.disk.Durable })
}

// stalled reports whether the disk has hung.
func (r *Raft) stalled(now process.Time) bool { return r.disk.Stalled(now, &r.cfg) }

// Replay implements engine.Engine.
func (r *Raft) Replay(write engine.WriteSeq, head []byte, batchSize int) error {
	record, err := ReadRecord(head)
	if err != nil {
		return err
	}
	switch record.Kind {
	case StateRecord:
		r.term, r.vote, r.commit = record.Term, record.Vote, record.Commit
	case ResetRecord:
		r.log = log{base: entryID{record.Index, record.Term}}
	case EntryRecord:
		if err := r.makeRoomAt(record.Index, write); err != nil {
			return err
		}
		r.commit = record.Commit
		r.log.append(record.entry, write, batchSize)
	}
	return nil
}

// makeRoomAt makes index the log's next during replay. The journal's oldest
// records are gone, so the log may begin anywhere; the term of the entry before
// it is then unknown, and left zero for Start to settle.
func (r *Raft) makeRoomAt(index Index, write engine.WriteSeq) error {
	fresh := r.log.lastIndex() == 0
	switch {
	case fresh || index <= r.log.base.index:
		r.log = log{base: entryID{index: index - 1}}
	case index <= r.log.lastIndex():
		r.log.truncate(index)
	case index > r.log.lastIndex()+1:
		return fmt.Errorf("record %d skips from entry %d to entry %d", write, r.log.lastIndex(), index)
	}
	return nil
}

// Start implements engine.Engine.
func (r *Raft) Start(now process.Time, snapshot engine.SnapshotMeta) error {
	r.disk.Synced(now, r.out.LastWrite)
	r.disk.Decided = r.commit
	switch l := &r.log; {
	case l.base.index > snapshot.Slot:
		return fmt.Errorf("the log begins after entry %d, but the snapshot ends at entry %d", l.base.index, snapshot.Slot)
	case len(l.entries) > 0 && l.last().term > r.term:
		return fmt.Errorf("the log reaches term %d, but no record of that term's vote is left", l.last().term)
	case l.base.term != 0 || len(l.entries) == 0:
	case l.base.index == snapshot.Slot:
		l.base = lastCovered(snapshot)
	case l.base.index > 0:
		l.release(l.base.index + 1)
	}
	r.commit = min(r.commit, r.log.lastIndex())
	r.adopt(now, snapshot)

	r.clock.Observe(now, snapshot.Time)
	if last := r.log.lastIndex(); last > snapshot.Slot {
		r.clock.Observe(now, r.log.at(last).time)
	}
	r.election.Reset(now, &r.cfg)
	if len(r.otherVoters()) == 0 {
		r.election.ExpireBy(now) // there is no leader to wait for
	}
	return nil
}
