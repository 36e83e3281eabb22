package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// viewChange takes the node out of one view and into the next (§4.4). Its second half
// is in newview.go.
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
