package pbft

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// A voter that has lost its disk has forgotten its votes, and could contradict
// them. So its new incarnation only follows, and applies for the seat. The entry
// that grants it ends the era. Views and votes do not outlive their era, so in
// the next one the voter has nothing to forget.

// An application is one with a good signature. It counts while it is repeated.
type application struct {
	message.Application
	since, until, relayAt process.Time
}

// pollApplication applies for this node's seat, once it could fill it.
func (p *PBFT) pollApplication() {
	place := slices.IndexFunc(p.voters, p.isSelf)
	if p.seated || place < 0 || p.isFarBehind() || !p.viewIsWorking() {
		return
	}
	m := message.Application{Era: p.era(), ID: p.cfg.Self}
	m.Vote = message.Vote{Voter: message.Voter(place), Signature: p.sign(m.Statement())}
	p.announce(m)
}

func (p *PBFT) onApplication(from *peer, m message.Application) {
	relayed := m.Voter != from.place
	if !p.seated || m.Era != p.era() || relayed && !p.isPrimary() || !p.spend(from, 0) {
		return
	}
	if !p.isSound(m) {
		p.blame(from, engine.Forgery, "an application that does not hold")
		return
	}
	a := &p.voters[m.Voter].application
	if a.until <= p.now {
		a.since = p.now
	}
	a.Application, a.until = m, p.now.Add(p.silence())
	// A backup holds the primary to what it has passed on, and to nothing else.
	// That comes out of its own allowance there, so it passes on no flood.
	if !p.isPrimary() && p.now >= a.relayAt {
		a.relayAt = p.now.Add(p.cfg.HeartbeatInterval / 2)
		p.tell(p.primary(), m)
	}
}

func (p *PBFT) isSound(a message.Application) bool {
	if a.Era != p.era() || !p.signedBy(a.Voter, a.Statement(), a.Signature) {
		return false
	}
	holder := p.voters[a.Voter].id
	return a.ID != holder && a.ID.Tag() == holder.Tag()
}

// nextApplicant returns an application that is due. The search begins somewhere
// else in each era, so a voter that applies without end cannot starve another.
func (p *PBFT) nextApplicant() (_ message.Application, ok bool) {
	for i := range p.voters {
		if a := p.voters[(int(p.era())+i)%len(p.voters)].application; p.now < a.until && p.now >= p.admitAt {
			return a.Application, true
		}
	}
	return message.Application{}, false
}

// applicationsDueAt returns since when the primary has owed a readmission.
func (p *PBFT) applicationsDueAt() process.Time {
	due := process.Never
	for _, v := range p.voters {
		if p.now < v.application.until {
			due = min(due, max(v.application.since, p.admitAt))
		}
	}
	return due
}

// readmitted returns the membership once a slot has granted an application.
func readmitted(old engine.Membership, a message.Application, slot engine.Slot) engine.Membership {
	next := engine.Membership{Since: slot, Voters: slices.Clone(old.Voters)}
	for i, v := range next.Voters {
		if v.ID.Tag() == a.ID.Tag() {
			next.Voters[i].ID = a.ID
		}
	}
	return next
}

// beginEra enters the first view of the era that follows the log's tip. All who
// get there have decided the same slots, so it needs no view change.
func (p *PBFT) beginEra() {
	p.seatVoters()
	p.enterFirstView()
	p.forgetEarlierEras()
	p.resetDiscontent()
	p.statusAt, p.admitAt = p.now, p.now.Add(2*p.silence())
}

func (p *PBFT) enterFirstView() {
	p.view, p.grounds, p.newView = eraAfter(p.log.tip).FirstView(), message.Certificate{}, nil
}

// seatVoters brings the peers into line with the membership.
func (p *PBFT) seatVoters() {
	p.seated = false
	for i, m := range p.membership.Voters {
		if i == len(p.voters) {
			p.voters = append(p.voters, &peer{name: m.Name, votes: true, place: message.Voter(i)})
		}
		v := p.voters[i]
		v.id, v.equivocated, v.application = m.ID, v.equivocated && v.id == m.ID, application{}
		if m.ID == p.cfg.Self {
			p.seated, p.self = true, v.place
		}
	}
	p.active, p.firstFree = true, p.membership.Since+1
}

// forgetEarlierEras drops the votes that no longer bind anyone.
func (p *PBFT) forgetEarlierEras() {
	for _, s := range p.window {
		if s.statement.View.Era() != p.era() {
			s.statement = message.Statement{}
		}
		if s.prepared != nil && s.prepared.View.Era() != p.era() {
			s.prepared = nil
		}
	}
	p.trimWindow()
}
