package paxos

import (
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

func (p *Paxos) journal(r Record, batch []byte) engine.WriteSeq {
	r.Decided = p.log.decided()
	p.disk.Decided = r.decidedAfter()
	return p.out.Append(r.encode(), batch)
}

func (p *Paxos) saveState() engine.WriteSeq {
	return p.journal(Record{Kind: StateRecord, Slot: p.log.base, Ballot: p.promised, PromisedTo: p.promisedTo}, nil)
}

// RecordDecided implements engine.Engine.
func (p *Paxos) RecordDecided() {
	if p.log.decided() > p.disk.Decided {
		p.saveState()
	}
}

// store journals a value, and makes it the one that is held for its slot.
func (p *Paxos) store(now process.Time, r Record, batch []byte) *entry {
	r.Decided = p.log.decided()
	e := entryOf(r, p.journal(r, batch), len(batch))
	e.heardAt = now
	p.log.put(e)
	return e
}

func entryOf(r Record, write engine.WriteSeq, batchSize int) *entry {
	return &entry{
		Value: r.Value, slot: r.Slot, write: write, size: int64(batchSize) + engine.SlotOverhead,
		accepted: r.Ballot, acceptedIn: write, knew: r.Decided,
	}
}

// acceptValue votes for a value in the promised ballot. It needs the batch only if
// the value is not held already.
func (p *Paxos) acceptValue(now process.Time, slot Slot, v Value, batch []byte) *entry {
	if !p.log.holds(slot, v.Origin) {
		return p.store(now, Record{Kind: AcceptedRecord, Slot: slot, Ballot: p.promised, Value: v}, batch)
	}
	e := p.log.at(slot)
	e.accepted, e.acceptedIn = p.promised, p.journal(Record{Kind: RenewedRecord, Slot: slot, Ballot: p.promised}, nil)
	return e
}

// stalled reports whether the disk has hung.
func (p *Paxos) stalled(now process.Time) bool { return p.disk.Stalled(now, &p.cfg) }

// Replay implements engine.Engine. Every slot is taken for open until Start.
func (p *Paxos) Replay(write engine.WriteSeq, head []byte, batchSize int) error {
	r, err := ReadRecord(head)
	if err != nil {
		return err
	}
	p.disk.Decided = max(p.disk.Decided, r.decidedAfter())
	switch r.Kind {
	case StateRecord:
		p.promised, p.promisedTo, p.snapshot = r.Ballot, r.PromisedTo, max(p.snapshot, r.Slot)
	case AcceptedRecord, LearntRecord:
		p.log.put(entryOf(r, write, batchSize))
	case RenewedRecord:
		if e := p.log.at(r.Slot); e != nil { // or else it has been released
			e.accepted, e.acceptedIn = r.Ballot, write
		}
	case ChosenRecord:
	}
	return nil
}

// Start implements engine.Engine. It keeps no log behind the snapshot, since the
// records there may hold values that were never chosen.
func (p *Paxos) Start(now process.Time, snapshot engine.SnapshotMeta) error {
	if p.snapshot > snapshot.Slot {
		return fmt.Errorf("the log begins after entry %d, but the snapshot ends at entry %d", p.snapshot, snapshot.Slot)
	}
	p.snapshot = snapshot.Slot
	p.log.skipTo(now, snapshot)
	for p.log.decided() < p.disk.Decided {
		if next := p.log.decided() + 1; p.log.at(next) == nil {
			return fmt.Errorf("slot %d is decided, but neither the log nor the snapshot holds it", next)
		}
		p.log.decide()
	}
	for _, e := range p.log.open {
		if e.heardAt = now; e.accepted > p.promised {
			return fmt.Errorf("slot %d was accepted in ballot %d, but no record of that promise is left", e.slot, e.accepted)
		}
	}
	p.disk.Synced(now, p.out.LastWrite)
	if p.disk.Decided < snapshot.Slot {
		p.saveState() // no later record may vouch for the slots that the snapshot has skipped
	}
	p.election.Reset(now, &p.cfg)
	if len(p.otherVoters()) == 0 {
		p.election.ExpireBy(now) // there is no leader to wait for
	}
	return nil
}
