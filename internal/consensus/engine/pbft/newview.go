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
func (p *PBFT) tryNewView() {
	m := message.NewView{View: p.view}
	for _, v := range p.voters {
		if v.hasMovedTo(p.view) && len(m.Changes) < p.quorum() {
			m.Changes = append(m.Changes, *v.change)
		}
	}
	if len(m.Changes) == p.quorum() {
		p.journal(m, nil)
		p.broadcast(m)
		p.beginView(m)
	}
}

func (p *PBFT) onNewView(from *peer, m message.NewView) {
	switch {
	case !p.seated || m.View != p.view || p.active || from != p.primary():
	case p.isValidNewView(m):
		p.journal(m, nil)
		p.beginView(m)
	default:
		p.blame(from, engine.Forgery, "a new view that does not hold")
		p.discontent.outraged = true
	}
}

func (p *PBFT) isValidNewView(m message.NewView) bool {
	if len(m.Changes) != p.quorum() {
		return false
	}
	for i, c := range m.Changes {
		if i > 0 && c.Voter <= m.Changes[i-1].Voter || !p.isValidChange(c) {
			return false
		}
	}
	return true
}

// beginView prepares the inherited entries again. That needs no batch: f+1
// honest voters stored each one when it was first prepared.
func (p *PBFT) beginView(m message.NewView) {
	p.stabilise(p.assignInherited(m))
	for _, s := range p.open() {
		if s.assignedIn(p.view) {
			p.prepare(s)
			p.broadcast(p.prepareOf(s))
		}
	}
	p.discontent.since, p.statusAt = p.now, p.now
	p.measurePipeline()
}

// assignInherited is the part of beginView that recovery repeats. It returns the
// checkpoint that the view starts from.
func (p *PBFT) assignInherited(m message.NewView) message.Certificate {
	h := inherit(m.Changes, p.membership.Since)
	p.newView, p.active, p.firstFree = &m, true, h.first+engine.Slot(len(h.entries))
	for i, e := range h.entries {
		// A slot that is decided here gets no more votes. Its proof serves instead.
		if number := h.first + engine.Slot(i); number > max(p.log.tip.Slot, p.stable.Slot) {
			s := p.window.open(number)
			s.entry, s.prePrepare = e, engine.Signature{}
			s.statement = message.Statement{Claim: message.Prepares, View: m.View, Slot: number, Digest: e.Digest()}
		}
	}
	return h.stable
}
