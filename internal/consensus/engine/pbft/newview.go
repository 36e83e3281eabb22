package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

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
