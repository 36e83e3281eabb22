package pbft

import (
	"errors"
	"fmt"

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

// journalStanding writes again whatever still binds this node and has no batch,
// so that its first record may be released. It returns the first new record.
func (p *PBFT) journalStanding() engine.WriteSeq {
	first := p.journal(message.Covered{Slot: p.snapshots.covered}, nil)
	if p.grounds.Claim != 0 {
		p.journal(message.Grounds{Certificate: p.grounds}, nil)
	}
	if p.newView != nil {
		p.journal(*p.newView, nil)
	}
	p.journal(message.Stable{Certificate: p.stable}, nil)
	for _, s := range p.window.above(p.stable.Slot) {
		if s.prepared != nil {
			p.journal(message.Prepared{Proof: *s.prepared}, nil)
		}
	}
	return first
}

// Replay implements engine.Engine.
func (p *PBFT) Replay(write engine.WriteSeq, head []byte, batchSize int) error {
	m, err := message.Decode(head)
	if err != nil {
		return err
	}
	p.disk.durable = write
	switch m := m.(type) {
	case message.PrePrepare:
		p.window.open(m.Slot).take(m, write, batchSize)
	case message.Learned:
		s := p.window.open(m.Slot)
		s.batches = append(s.batches, storedBatch{digest: m.Batch, write: write, size: int64(batchSize)})
	case message.Prepared:
		p.window.open(m.Slot).prepared = &m.Proof
	case message.Decided:
		p.replayDecision(m, write)
	case message.Stable:
		p.stable = m.Certificate
	case message.Grounds:
		p.view, p.grounds = m.View+1, m.Certificate
	case message.NewView:
		p.newView = &m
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
	s := p.window.open(m.Slot)
	batch, stored := s.batch(m.Entry.Batch)
	if !stored || m.Slot != p.log.tip.Slot+1 {
		p.log.decisions, p.recovered = nil, nil
	}
	s.batches, p.log.tip.Slot = nil, m.Slot
	if stored {
		p.log.decisions = append(p.log.decisions, newDecision(p.log.tip, batch, write))
		p.recovered = append(p.recovered, m.Entry)
	}
	p.trimWindow()
}

// Start implements engine.Engine.
func (p *PBFT) Start(now process.Time, snapshot engine.SnapshotMeta) error {
	if n := len(snapshot.Membership.Voters); n < MinVoters || n > MaxVoters {
		return fmt.Errorf("pbft: the membership has %d voters", n)
	}
	if needed := max(p.snapshots.covered, p.log.released()); snapshot.Slot < needed {
		return fmt.Errorf("pbft: the log goes on from slot %d, but no snapshot covers more than %d", needed, snapshot.Slot)
	}
	p.now, p.statusAt, p.admitAt = now, now, now
	p.timekeeper = timekeeper{anchor: now, credit: MaxLead, creditAt: now}
	p.discontent = discontent{since: now, debtAt: now, awaiting: process.Never}
	p.restoreLog(snapshot)
	if p.era() > eraAfter(p.log.tip) {
		return errors.New("pbft: the journal holds a view of an era that its log does not reach")
	}
	p.restoreView()
	p.restoreVotes()
	p.measurePipeline()
	return nil
}

// restoreLog works out the positions and the membership after the snapshot.
func (p *PBFT) restoreLog(snapshot engine.SnapshotMeta) {
	replayed, entries := p.log, p.recovered
	p.log, p.recovered = log{tip: snapshot.Position}, nil
	p.snapshots.newest, p.membership = snapshot, snapshot.Membership
	if replayed.tip.Slot < snapshot.Slot {
		return
	}
	for i, d := range replayed.decisions {
		if d.Slot <= snapshot.Slot {
			p.log.decisions = append(p.log.decisions, d)
		} else {
			p.extendLog(entries[i], storedBatch{write: d.Write, size: d.size - engine.SlotOverhead}, d.proof)
		}
	}
}

func (p *PBFT) restoreView() {
	p.seatVoters()
	if p.era() < eraAfter(p.log.tip) {
		p.enterFirstView()
	}
	p.forgetEarlierEras()
	if begun := p.newView; begun != nil && begun.View == p.view {
		p.stabilise(p.assignInherited(*begun))
	} else {
		p.newView, p.active = nil, p.view == p.era().FirstView()
	}
}

// restoreVotes signs again what this node has signed, ready for resendVotes.
func (p *PBFT) restoreVotes() {
	if !p.seated {
		return
	}
	if !p.active {
		p.submitViewChange()
		return
	}
	for _, s := range p.open() {
		if !s.assignedIn(p.view) {
			continue
		}
		if s.number >= p.firstFree {
			s.prepares[p.primary().place] = s.primaryBallot()
		}
		if p.prepare(s); s.preparedInView(p.view) {
			s.commits[p.self] = p.ownBallot(s.commitIn(p.view))
		}
	}
}
