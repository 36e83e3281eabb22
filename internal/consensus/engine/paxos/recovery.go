package paxos

import (
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// diskState is what Paxos knows of its journal.
type diskState struct {
	engine.DiskProgress
	decided Slot // the last that a record shows to be decided
}

func (p *Paxos) journal(r Record, batch []byte) engine.WriteSeq {
	r.Decided = p.log.decided()
	p.disk.decided = r.decidedAfter()
	return p.out.Append(r.encode(), batch)
}

func (p *Paxos) saveState() engine.WriteSeq {
	return p.journal(Record{Kind: StateRecord, Slot: p.log.base, Ballot: p.promised, PromisedTo: p.promisedTo}, nil)
}

// RecordDecided implements engine.Engine.
func (p *Paxos) RecordDecided() {
	if p.log.decided() > p.disk.decided {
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

// pollDisk times the disk, and saves the state when that is due.
func (p *Paxos) pollDisk(now process.Time) process.Time {
	unsaved, undecided := p.log.decided() > p.disk.decided, p.leading != nil && p.log.decided() < p.leading.last
	due, wake := p.disk.SaveDue(now, &p.cfg, p.out.LastWrite, unsaved, undecided)
	if due {
		p.saveState()
	}
	p.disk.Polled(now, p.out.LastWrite)
	return wake
}

// Replay implements engine.Engine. Every slot is taken for open until Start.
func (p *Paxos) Replay(write engine.WriteSeq, head []byte, batchSize int) error {
	r, err := ReadRecord(head)
	if err != nil {
		return err
	}
	p.disk.decided = max(p.disk.decided, r.decidedAfter())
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
	for p.log.decided() < p.disk.decided {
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
	if p.disk.decided < snapshot.Slot {
		p.saveState() // no later record may vouch for the slots that the snapshot has skipped
	}
	p.election.Reset(now, &p.cfg)
	if len(p.otherVoters()) == 0 {
		p.election.ExpireBy(now) // there is no leader to wait for
	}
	return nil
}
