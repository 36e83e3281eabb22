package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// leaveView moves to the view after the one that the grounds end (§4.4). From
// here on this node votes in no earlier view, so what it has prepared is final,
// and the new primary may rely on the list.
func (p *PBFT) leaveView(grounds message.Certificate) {
	p.resetDiscontent()
	p.view, p.grounds, p.newView, p.active = grounds.View+1, grounds, nil, false
	p.journal(message.Grounds{Certificate: grounds}, nil)
	p.measurePipeline()
	p.statusAt = p.now
	if p.seated {
		p.announce(message.Grounds{Certificate: grounds})
		p.submitViewChange()
	}
}

// submitViewChange gives this node's view change to the primary, which may be
// this node. The other backups see it in the new-view message.
func (p *PBFT) submitViewChange() {
	own := p.voters[p.self]
	if !own.hasMovedTo(p.view) {
		own.change = p.viewChange()
	}
	if p.isPrimary() {
		p.tryNewView()
	} else {
		p.out.Send(p.primary().id, message.Encode(*own.change))
	}
}

func (v *peer) hasMovedTo(view message.View) bool { return v.change != nil && v.change.View == view }

func (p *PBFT) viewChange() *message.ViewChange {
	m := &message.ViewChange{View: p.view, Stable: p.stable}
	for _, s := range p.window.above(p.stable.Slot) {
		if s.prepared != nil {
			m.Prepared = append(m.Prepared, *s.prepared)
		}
	}
	m.Vote = message.Vote{Voter: p.self, Signature: p.sign(m.Statement())}
	return m
}

func (p *PBFT) onViewChange(from *peer, m message.ViewChange) {
	switch {
	case m.View != p.view || p.active || !p.isPrimary() || from.hasMovedTo(p.view):
	case m.Voter == from.place && p.isValidChange(m):
		from.change = &m
		p.tryNewView()
	default:
		p.blame(from, engine.Forgery, "a view change that does not hold")
	}
}

// isValidChange checks every certificate in a view change. One that is refused
// is refused whole, so a bad certificate can never hide another voter's good one.
func (p *PBFT) isValidChange(m message.ViewChange) bool {
	if m.View != p.view || !p.signedBy(m.Voter, m.Statement(), m.Signature) {
		return false
	}
	if m.Stable.Slot != 0 && !p.certifies(m.Stable, message.Reached, p.quorum()) {
		return false
	}
	last := m.Stable.Slot
	for _, proof := range m.Prepared {
		inOrder := proof.Slot > last && proof.Slot <= m.Stable.Slot+message.Window
		if !inOrder || proof.View >= m.View || proof.View.Era() != m.View.Era() || !p.proves(proof, message.Prepares) {
			return false
		}
		last = proof.Slot
	}
	return true
}
