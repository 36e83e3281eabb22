package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// viewChange takes the node out of one view and into the next (§4.4).
type viewChange struct {
	common
	messages    *messageLog
	journal     *journal
	checkpoints *checkpoints
	timer       *viewTimer
	agreement   *agreement
	primary     *primary

	latest [MaxVoters]*message.ViewChange
}

// leave moves to the view after the one that the grounds end. From here on this
// node votes in no earlier view, so what it has prepared is final, and the new
// primary may rely on the list.
func (c *viewChange) leave(grounds message.Certificate) {
	c.timer.restart()
	c.view.number, c.view.grounds, c.view.newView, c.view.active = grounds.View+1, grounds, nil, false
	c.journal.write(message.Grounds{Certificate: grounds}, nil)
	c.primary.measure()
	c.statusAt = c.now
	if c.replicas.voting {
		c.replicas.announce(message.Grounds{Certificate: grounds})
		c.submit()
	}
}

// submit gives this node's view change to the primary, which may be this node. The
// other backups see it in the new-view message.
func (c *viewChange) submit() {
	self := c.replicas.self
	if !c.hasMoved(self) {
		m := &message.ViewChange{View: c.view.number, Stable: c.messages.stable, Prepared: c.messages.prepared()}
		m.Vote = message.Vote{Voter: self, Signature: c.certs.sign(m.Statement())}
		c.latest[self] = m
	}
	if c.view.isPrimary() {
		c.tryNewView()
	} else {
		c.replicas.send(c.view.primary(), *c.latest[self])
	}
}

// hasMoved reports whether a voter's view change for the present view is at hand.
func (c *viewChange) hasMoved(voter message.Voter) bool {
	return c.latest[voter] != nil && c.latest[voter].View == c.view.number
}

func (c *viewChange) onViewChange(from *peer, m message.ViewChange) {
	switch {
	case m.View != c.view.number || c.view.active || !c.view.isPrimary() || c.hasMoved(from.place):
	case m.Voter == from.place && c.isValid(m):
		c.latest[from.place] = &m
		c.tryNewView()
	default:
		c.replicas.blame(from, engine.Forgery, "a view change that does not hold")
	}
}

// isValid checks every certificate in a view change. One that is refused
// is refused whole, so a bad certificate can never hide another voter's good one.
func (c *viewChange) isValid(m message.ViewChange) bool {
	if m.View != c.view.number || !c.certs.signedBy(m.Voter, m.Statement(), m.Signature) {
		return false
	}
	if m.Stable.Slot != 0 && !c.certs.certifies(m.Stable, message.Reached, c.replicas.quorum()) {
		return false
	}
	last := m.Stable.Slot
	for _, proof := range m.Prepared {
		inOrder := proof.Slot > last && proof.Slot <= m.Stable.Slot+message.Window
		if !inOrder || proof.View >= m.View || proof.View.Era() != m.View.Era() || !c.certs.proves(proof, message.Prepares) {
			return false
		}
		last = proof.Slot
	}
	return true
}

// An inheritance is what a view must keep of those before it: the paper's min-s
// and its set O (§4.4).
type inheritance struct {
	stable message.Certificate
	// entries are for the slots from first on.
	first   engine.Slot
	entries []message.Entry
}

// inherit reads a quorum's view changes. A slot that was decided anywhere was
// prepared by a quorum, which shares an honest voter with this one. That voter
// reports it, or a stable checkpoint above it, and no later view has prepared
// anything else. So the proof from the latest view is the one to keep.
//
// The slots through eraBegan are decided on every node that is in this era.
func inherit(changes []message.ViewChange, eraBegan engine.Slot) (h inheritance) {
	for _, c := range changes {
		if c.Stable.Slot > h.stable.Slot {
			h.stable = c.Stable
		}
	}
	h.first = max(h.stable.Slot, eraBegan) + 1

	var latest [message.Window]*message.Proof
	count := 0
	for _, c := range changes {
		for _, proof := range c.Prepared {
			if i := proof.Slot - h.first; proof.Slot >= h.first && i < message.Window {
				if count = max(count, int(i)+1); latest[i] == nil || proof.View > latest[i].View {
					latest[i] = &proof
				}
			}
		}
	}
	h.entries = make([]message.Entry, count) // a gap keeps the null entry
	for i, proof := range latest {
		if proof != nil {
			h.entries[i] = proof.Entry
		}
	}
	return h
}

// tryNewView begins the view, if its primary has a quorum's view changes.
func (c *viewChange) tryNewView() {
	m := message.NewView{View: c.view.number}
	for _, v := range c.replicas.voters {
		if c.hasMoved(v.place) && len(m.Changes) < c.replicas.quorum() {
			m.Changes = append(m.Changes, *c.latest[v.place])
		}
	}
	if len(m.Changes) == c.replicas.quorum() {
		c.journal.write(m, nil)
		c.replicas.multicast(m)
		c.beginView(m)
	}
}

func (c *viewChange) onNewView(from *peer, m message.NewView) {
	switch {
	case !c.replicas.voting || m.View != c.view.number || c.view.active || from != c.view.primary():
	case c.isValidNewView(m):
		c.journal.write(m, nil)
		c.beginView(m)
	default:
		c.replicas.blame(from, engine.Forgery, "a new view that does not hold")
		c.timer.primaryLied = true
	}
}

func (c *viewChange) isValidNewView(m message.NewView) bool {
	if len(m.Changes) != c.replicas.quorum() {
		return false
	}
	for i, change := range m.Changes {
		if i > 0 && change.Voter <= m.Changes[i-1].Voter || !c.isValid(change) {
			return false
		}
	}
	return true
}

// beginView prepares the inherited entries again. That needs no batch: f+1
// honest voters stored each one when it was first prepared.
func (c *viewChange) beginView(m message.NewView) {
	c.checkpoints.stabilise(c.assignInherited(m))
	for _, s := range c.messages.assigned(m.View, 0) {
		c.agreement.prepare(s)
		c.replicas.multicast(s.prepareBy(c.replicas.self))
	}
	c.timer.since, c.statusAt = c.now, c.now
	c.primary.measure()
}

// assignInherited is the part of beginView that recovery repeats. It returns the
// checkpoint that the view starts from.
func (c *viewChange) assignInherited(m message.NewView) message.Certificate {
	h := inherit(m.Changes, c.log.membership.Since)
	c.view.newView, c.view.active, c.view.firstFree = &m, true, h.first+engine.Slot(len(h.entries))
	for i, e := range h.entries {
		// A slot that is decided here gets no more votes. Its proof serves instead.
		if number := h.first + engine.Slot(i); number > max(c.log.tip.Slot, c.messages.stable.Slot) {
			s := c.messages.slots.open(number)
			s.entry, s.prePrepare = e, engine.Signature{}
			s.statement = message.Statement{Claim: message.Prepares, View: m.View, Slot: number, Digest: e.Digest()}
		}
	}
	return h.stable
}
