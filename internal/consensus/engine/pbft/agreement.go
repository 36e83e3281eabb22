package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// The three phases of §4.2. A quorum's prepares fix a slot's entry within a view.
// A quorum's commits show that so many know this that no later view can miss it.

func (p *PBFT) onPrePrepare(from *peer, m message.PrePrepare, batch []byte) {
	if !p.active || m.View != p.view || from != p.primary() || m.Slot < p.firstFree {
		return
	}
	s := p.slotFor(from, m.View, m.Slot)
	if s == nil || !p.betweenWatermarks(m.Slot) {
		return
	}
	proposal := ballot{Statement: m.Statement(), signature: m.Signature}
	if s.assignedIn(p.view) {
		if proposal.Digest != s.statement.Digest {
			p.contradicted(from, s.primaryBallot(), proposal)
		}
		return
	}
	// A step that is too long may fit by the time that it is sent again.
	if !p.timekeeper.allows(p.now, m.Entry.Step) || !p.check(from, &proposal) {
		return
	}
	if flaw := p.flawOf(m.Entry, batch); flaw != "" {
		p.blame(from, engine.Forgery, "a pre-prepare with "+flaw)
		p.discontent.outraged = true
		return
	}
	p.timekeeper.charge(m.Entry.Step)
	p.store(s, m, batch)
	s.prepares[from.place] = proposal
	p.prepare(s)
	p.broadcast(p.prepareOf(s))
}

func (p *PBFT) flawOf(e message.Entry, batch []byte) string {
	if message.BatchDigest(batch) != e.Batch {
		return "the wrong batch"
	}
	if e.Readmits.ID != 0 && !p.isSound(e.Readmits) {
		return "a readmission that nobody asked for"
	}
	if err := p.cfg.Signer.Vet(batch); err != nil {
		return "a bad request: " + err.Error()
	}
	return ""
}

// store journals a pre-prepare, so that this node never accepts a rival.
func (p *PBFT) store(s *slot, m message.PrePrepare, batch []byte) engine.WriteSeq {
	write := p.journal(m, batch)
	s.take(m, write, len(batch))
	return write
}

func (s *slot) take(m message.PrePrepare, write engine.WriteSeq, size int) {
	s.entry, s.statement, s.prePrepare = m.Entry, m.Statement(), m.Signature
	s.batches = append(s.batches, storedBatch{digest: m.Entry.Batch, write: write, size: int64(size)})
}

func (s *slot) primaryBallot() ballot {
	return ballot{Statement: s.statement, signature: s.prePrepare, checked: true}
}

// prepare casts this node's own prepare. That may count before it is durable,
// since whatever rests on it is written later and waits for the disk in turn.
func (p *PBFT) prepare(s *slot) {
	s.assignedAt, p.timekeeper.anchor = p.now, p.now
	if p.isPrimary() && s.number >= p.firstFree {
		s.prepares[p.self] = s.primaryBallot()
	} else {
		s.prepares[p.self] = p.ownBallot(s.statement)
	}
}

func (p *PBFT) prepareOf(s *slot) message.Prepare {
	return message.Prepare{
		View: p.view, Slot: s.number, Digest: s.statement.Digest, Signature: s.prepares[p.self].signature, Primary: s.prePrepare,
	}
}

func (p *PBFT) onPrepare(from *peer, m message.Prepare) {
	s := p.slotFor(from, m.View, m.Slot)
	if s == nil {
		return
	}
	p.cast(from, &s.prepares[from.place], ballot{Statement: m.Statement(), signature: m.Signature})
	if m.View == p.view && s.assignedIn(p.view) && m.Digest != s.statement.Digest {
		p.compareOrders(from, s, m)
	}
}

// sendCommits commits each slot that has become prepared.
func (p *PBFT) sendCommits() {
	for _, s := range p.open() {
		if !s.assignedIn(p.view) || s.preparedInView(p.view) {
			continue
		}
		if c, ok := p.certify(s.statement, func(v *peer) *ballot { return &s.prepares[v.place] }); ok {
			s.prepared = &message.Proof{Entry: s.entry, Certificate: c}
			s.preparedIn = p.journal(message.Prepared{Proof: *s.prepared}, nil)
			s.commits[p.self] = p.ownBallot(s.commitIn(p.view))
			p.broadcast(p.commitOf(s))
		}
	}
}

func (s *slot) commitIn(view message.View) message.Statement {
	return message.Statement{Claim: message.Commits, View: view, Slot: s.number, Digest: s.statement.Digest}
}

func (p *PBFT) commitOf(s *slot) message.Commit {
	return message.Commit{View: p.view, Slot: s.number, Digest: s.statement.Digest, Signature: s.commits[p.self].signature}
}

func (p *PBFT) onCommit(from *peer, m message.Commit) {
	if s := p.slotFor(from, m.View, m.Slot); s != nil {
		p.cast(from, &s.commits[from.place], ballot{Statement: m.Statement(), signature: m.Signature})
	}
}

// decideCommitted decides slots, in order, for as long as the next has a quorum's
// commits and its batch is here. What is missing is left to catchup.go.
func (p *PBFT) decideCommitted() {
	for {
		s := p.window.find(p.log.tip.Slot + 1)
		if s == nil || s.statement.Claim == 0 {
			return
		}
		if _, stored := s.batch(s.entry.Batch); !stored && s.entry.Batch != (message.Digest{}) {
			return
		}
		c, ok := p.certify(s.commitIn(s.statement.View), func(v *peer) *ballot {
			if p.isSelf(v) && s.preparedIn > p.disk.durable {
				return new(ballot) // a crash could still take this commit back
			}
			return &s.commits[v.place]
		})
		if !ok {
			return
		}
		p.decide(message.Proof{Entry: s.entry, Certificate: c}, nil)
	}
}
