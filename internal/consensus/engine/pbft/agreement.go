package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// agreement is the normal case, the three phases of §4.2. A quorum's prepares fix a
// slot's entry within a view. A quorum's commits show that so many know this that no
// later view can miss it.
type agreement struct {
	common
	messages   *messageLog
	journal    *journal
	timekeeper *timekeeper
	timer      *viewTimer
}

// slotFor returns the slot that a peer's vote is for, or nil if it is of no use.
func (a *agreement) slotFor(from *peer, view message.View, number engine.Slot) *slot {
	switch {
	case !a.replicas.voting || view.Era() != a.view.era() || number <= a.log.tip.Slot:
	case a.messages.betweenWatermarks(number) || a.messages.isNear(number):
		return a.messages.slots.open(number)
	case number > a.messages.stable.Slot:
		a.replicas.blame(from, engine.OutOfWindow, "")
	}
	return nil
}

func (a *agreement) onPrePrepare(from *peer, m message.PrePrepare, batch []byte) {
	if !a.view.active || m.View != a.view.number || from != a.view.primary() || m.Slot < a.view.firstFree {
		return
	}
	s := a.slotFor(from, m.View, m.Slot)
	if s == nil || !a.messages.betweenWatermarks(m.Slot) {
		return
	}
	proposal := vote{Statement: m.Statement(), signature: m.Signature}
	if s.assignedIn(m.View) {
		if proposal.Digest != s.statement.Digest {
			a.certs.contradicted(from, s.primaryVote(), proposal)
		}
		return
	}
	// A step that is too long may fit by the time that it is sent again.
	if !a.timekeeper.allows(a.now, m.Entry.Step) || !a.certs.check(from, &proposal) {
		return
	}
	if flaw := a.flawOf(m.Entry, batch); flaw != "" {
		a.replicas.blame(from, engine.Forgery, "a pre-prepare with "+flaw)
		a.timer.primaryLied = true
		return
	}
	a.timekeeper.charge(m.Entry.Step)
	a.accept(s, m, batch)
	s.prepares[from.place] = proposal
	a.replicas.multicast(s.prepareBy(a.replicas.self))
}

func (a *agreement) flawOf(e message.Entry, batch []byte) string {
	if message.BatchDigest(batch) != e.Batch {
		return "the wrong batch"
	}
	if e.Readmits.ID != 0 && !a.certs.isSound(e.Readmits, a.view.era()) {
		return "a readmission that nobody asked for"
	}
	if err := a.certs.signer.Vet(batch); err != nil {
		return "a bad request: " + err.Error()
	}
	return ""
}

// accept journals a pre-prepare, so that this node never accepts a rival, and prepares it.
func (a *agreement) accept(s *slot, m message.PrePrepare, batch []byte) engine.WriteSeq {
	write := a.journal.write(m, batch)
	s.take(m, write, len(batch))
	a.prepare(s)
	return write
}

// prepare casts this node's own prepare. That may count before it is durable,
// since whatever rests on it is written later and waits for the disk in turn.
func (a *agreement) prepare(s *slot) {
	s.assignedAt, a.timekeeper.anchor = a.now, a.now
	if a.view.isPrimary() && s.number >= a.view.firstFree {
		s.prepares[a.replicas.self] = s.primaryVote()
	} else {
		s.prepares[a.replicas.self] = a.certs.ownVote(s.statement)
	}
}

func (a *agreement) onPrepare(from *peer, m message.Prepare) {
	s := a.slotFor(from, m.View, m.Slot)
	if s == nil {
		return
	}
	a.certs.cast(&s.prepares, from, m.Statement(), m.Signature)
	if m.View == a.view.number && s.assignedIn(m.View) && m.Digest != s.statement.Digest {
		a.certs.compareOrders(from, a.view.primary(), s.primaryVote(), m)
	}
}

// sendCommits commits each slot that has become prepared.
func (a *agreement) sendCommits() {
	if !a.replicas.voting || !a.view.active {
		return
	}
	for _, s := range a.messages.assigned(a.view.number, 0) {
		if s.preparedInView(a.view.number) {
			continue
		}
		if c, ok := a.certs.certify(&s.prepares, s.statement, nil); ok {
			s.prepared = &message.Proof{Entry: s.entry, Certificate: c}
			s.preparedIn = a.journal.write(message.Prepared{Proof: *s.prepared}, nil)
			s.commits[a.replicas.self] = a.certs.ownVote(s.commitStatement())
			a.replicas.multicast(s.commitBy(a.replicas.self))
		}
	}
}

func (a *agreement) onCommit(from *peer, m message.Commit) {
	if s := a.slotFor(from, m.View, m.Slot); s != nil {
		a.certs.cast(&s.commits, from, m.Statement(), m.Signature)
	}
}

// nextCommitted returns the proof of the next slot to decide, if that has a quorum's
// commits and its batch is here: the paper's committed-local. What is missing is
// left to catchup.go.
func (a *agreement) nextCommitted() (_ message.Proof, ok bool) {
	s := a.messages.slots.find(a.log.tip.Slot + 1)
	if s == nil || s.statement.Claim == 0 {
		return message.Proof{}, false
	}
	if _, stored := s.batch(s.entry.Batch); !stored && s.entry.Batch != (message.Digest{}) {
		return message.Proof{}, false
	}
	var unsynced *peer
	if s.preparedIn > a.journal.durable { // a crash could still take this node's commit back
		unsynced = named(a.replicas.voters, a.replicas.id)
	}
	c, ok := a.certs.certify(&s.commits, s.commitStatement(), unsynced)
	return message.Proof{Entry: s.entry, Certificate: c}, ok
}

// restoreVotes signs again what this node had signed before a restart, ready for resend.
func (a *agreement) restoreVotes() {
	for _, s := range a.messages.assigned(a.view.number, 0) {
		if s.number >= a.view.firstFree {
			s.prepares[a.view.primary().place] = s.primaryVote()
		}
		if a.prepare(s); s.preparedInView(a.view.number) {
			s.commits[a.replicas.self] = a.certs.ownVote(s.commitStatement())
		}
	}
}

// resend repeats this node's part in each slot that is taking a peer long.
func (a *agreement) resend(to *peer) {
	var missing []*slot
	for _, s := range a.messages.assigned(a.view.number, to.status.Decided) {
		if a.now.Sub(s.assignedAt) < 2*a.heartbeat {
			continue
		}
		if !a.view.isPrimary() || s.number < a.view.firstFree {
			a.replicas.send(to, s.prepareBy(a.replicas.self))
		} else if bit := s.number - to.status.Stable - 1; bit < message.Window && to.status.Assigned>>bit&1 == 0 {
			missing = append(missing, s)
		}
		if s.preparedInView(a.view.number) {
			a.replicas.send(to, s.commitBy(a.replicas.self))
		}
	}
	for _, s := range missing {
		if b, _ := s.batch(s.entry.Batch); a.replicas.spend(to, b.size) {
			a.replicas.send(to, message.PrePrepare{View: a.view.number, Slot: s.number, Entry: s.entry, Signature: s.prePrepare}, b.write)
		}
	}
}
