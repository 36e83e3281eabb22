package pbft

import (
	"errors"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// What binds a voter, and the record that makes it last:
//
//	a prepare       the PrePrepare, or the NewView that the entry came from
//	a commit        Prepared
//	a checkpoint    Decided, for each slot through it
//	a view change   Grounds
//
// Signatures are not checked again. They were before the record was written.

// releaseLog lets go of the records that the newest snapshot covers.
func (p *PBFT) releaseLog() {
	p.snapshots.covered = p.snapshots.newest.Slot
	p.log.decisions = slices.Clone(p.log.from(p.snapshots.releasePoint() + 1))

	oldest := p.saveState()
	for _, d := range p.log.decisions {
		oldest = min(oldest, d.Write, d.proof)
	}
	for _, s := range p.messages.slots {
		for _, b := range s.batches {
			oldest = min(oldest, b.write)
		}
	}
	p.out.Release = oldest
}

// saveState writes again whatever still binds this node and has no batch,
// so that its first record may be released. It returns the first new record.
func (p *PBFT) saveState() engine.WriteSeq {
	first := p.journal.write(message.Covered{Slot: p.snapshots.covered}, nil)
	if p.view.grounds.Claim != 0 {
		p.journal.write(message.Grounds{Certificate: p.view.grounds}, nil)
	}
	if p.view.newView != nil {
		p.journal.write(*p.view.newView, nil)
	}
	p.journal.write(message.Stable{Certificate: p.messages.stable}, nil)
	for _, proof := range p.messages.prepared() {
		p.journal.write(message.Prepared{Proof: proof}, nil)
	}
	return first
}

// Replay implements engine.Engine.
func (p *PBFT) Replay(write engine.WriteSeq, head []byte, batchSize int) error {
	m, err := message.Decode(head)
	if err != nil {
		return err
	}
	p.journal.durable = write
	switch m := m.(type) {
	case message.PrePrepare:
		p.messages.slots.open(m.Slot).take(m, write, batchSize)
	case message.Learned:
		s := p.messages.slots.open(m.Slot)
		s.batches = append(s.batches, storedBatch{digest: m.Batch, write: write, size: int64(batchSize)})
	case message.Prepared:
		p.messages.slots.open(m.Slot).prepared = &m.Proof
	case message.Decided:
		p.replayDecision(m, write)
	case message.Stable:
		p.messages.stable = m.Certificate
	case message.Grounds:
		p.view.number, p.view.grounds = m.View+1, m.Certificate
	case message.NewView:
		p.view.newView = &m
	case message.Covered:
		p.snapshots.covered = m.Slot
	default:
		return errors.New("pbft: the journal holds a message that is no record")
	}
	return nil
}

// replayDecision keeps the last unbroken run of decisions that have their batches.
// A break is where records were released, or a snapshot was fetched.
func (p *PBFT) replayDecision(m message.Decided, write engine.WriteSeq) {
	s := p.messages.slots.open(m.Slot)
	batch, stored := s.batch(m.Entry.Batch)
	if !stored || m.Slot != p.log.tip.Slot+1 {
		p.log.decisions, p.recovered = nil, nil
	}
	s.batches, p.log.tip.Slot = nil, m.Slot
	if stored {
		p.log.decisions = append(p.log.decisions, newDecision(p.log.tip, batch, write))
		p.recovered = append(p.recovered, m.Entry)
	}
	p.messages.trim()
}

// Start implements engine.Engine.
func (p *PBFT) Start(now process.Time, snapshot engine.SnapshotMeta) error {
	if n := len(snapshot.Membership.Voters); n < MinVoters || n > MaxVoters {
		return fmt.Errorf("pbft: the membership has %d voters", n)
	}
	if needed := max(p.snapshots.covered, p.log.released()); snapshot.Slot < needed {
		return fmt.Errorf("pbft: the log goes on from slot %d, but no snapshot covers more than %d", needed, snapshot.Slot)
	}
	p.now, p.statusAt, p.readmissions.admitAt = now, now, now
	*p.timekeeper = timekeeper{anchor: now, credit: MaxLead, creditAt: now}
	p.timer.suspicion, p.timer.awaiting = suspicion{since: now, debtAt: now}, process.Never
	p.restoreLog(snapshot)
	if p.view.era() > eraAfter(p.log.tip) {
		return errors.New("pbft: the journal holds a view of an era that its log does not reach")
	}
	p.restoreView()
	if p.replicas.voting && p.view.active {
		p.agreement.restoreVotes()
	} else if p.replicas.voting {
		p.viewChange.submit()
	}
	p.primary.measure()
	return nil
}

// restoreLog works out the positions and the membership after the snapshot.
func (p *PBFT) restoreLog(snapshot engine.SnapshotMeta) {
	replayed, entries := *p.log, p.recovered
	*p.log, p.recovered = log{tip: snapshot.Position, membership: snapshot.Membership}, nil
	p.snapshots.newest = idOf(snapshot)
	if replayed.tip.Slot < snapshot.Slot {
		return
	}
	for i, d := range replayed.decisions {
		if d.Slot <= snapshot.Slot {
			p.log.decisions = append(p.log.decisions, d)
		} else {
			p.log.extend(entries[i], storedBatch{write: d.Write, size: d.size - engine.SlotOverhead}, d.proof)
		}
	}
}

func (p *PBFT) restoreView() {
	p.replicas.adopt(p.log.membership)
	if p.view.firstFree = p.log.membership.Since + 1; p.view.era() < eraAfter(p.log.tip) {
		p.view.enterEra(p.log)
	}
	p.messages.forgetErasBefore(p.view.era())
	if begun := p.view.newView; begun != nil && begun.View == p.view.number {
		p.checkpoints.stabilise(p.viewChange.assignInherited(*begun))
	} else {
		p.view.newView, p.view.active = nil, p.view.number == p.view.era().FirstView()
	}
}
