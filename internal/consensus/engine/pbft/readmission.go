package pbft

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// readmissions gives the vote back to a voter that has lost its disk.
//
// Such a voter has forgotten its votes, and could contradict them. So its new
// incarnation only follows, and applies to vote again. The entry that grants that
// ends the era. Views and votes do not outlive their era, so in the next one the
// voter has nothing to forget.
type readmissions struct {
	common

	latest  [MaxVoters]application
	admitAt process.Time // no readmission follows hard on another
}

// An application is one with a good signature. It counts while it is repeated.
type application struct {
	message.Application
	since, until, relayAt process.Time
}

func (r *readmissions) beginEra() {
	r.latest, r.admitAt = [MaxVoters]application{}, r.now.Add(2*r.silence())
}

// apply asks for this node's vote, once it could use it.
func (r *readmissions) apply() {
	own := named(r.replicas.voters, r.replicas.id)
	if r.replicas.voting || own == nil || r.replicas.farAheadOf(r.log.tip.Slot) || !r.view.isWorking() {
		return
	}
	m := message.Application{Era: r.view.era(), ID: r.replicas.id}
	m.Vote = message.Vote{Voter: own.place, Signature: r.certs.sign(m.Statement())}
	r.replicas.announce(m)
}

func (r *readmissions) onApplication(from *peer, m message.Application) {
	relayed := m.Voter != from.place
	if !r.replicas.voting || m.Era != r.view.era() || relayed && !r.view.isPrimary() || !r.replicas.spend(from, 0) {
		return
	}
	if !r.certs.isSound(m, r.view.era()) {
		r.replicas.blame(from, engine.Forgery, "an application that does not hold")
		return
	}
	a := &r.latest[m.Voter]
	if a.until <= r.now {
		a.since = r.now
	}
	a.Application, a.until = m, r.now.Add(r.silence())
	// A backup holds the primary to what it has passed on, and to nothing else.
	// That comes out of its own allowance there, so it passes on no flood.
	if !r.view.isPrimary() && r.now >= a.relayAt {
		a.relayAt = r.now.Add(r.heartbeat / 2)
		r.replicas.tell(r.view.primary(), m)
	}
}

// isSound reports whether a voter has signed the application, in this era, for a new incarnation of itself.
func (c *certifier) isSound(a message.Application, era message.Era) bool {
	if a.Era != era || !c.signedBy(a.Voter, a.Statement(), a.Signature) {
		return false
	}
	holder := c.replicas.voters[a.Voter].id
	return a.ID != holder && a.ID.SameName(holder)
}

// next returns an application that is due, or the zero one. The search begins somewhere
// else in each era, so a voter that applies without end cannot starve another.
func (r *readmissions) next() message.Application {
	voters := len(r.replicas.voters)
	for i := range voters {
		if a := &r.latest[(int(r.view.era())+i)%voters]; r.now < a.until && r.now >= r.admitAt {
			return a.Application
		}
	}
	return message.Application{}
}

// dueAt returns since when the primary has owed a readmission.
func (r *readmissions) dueAt() process.Time {
	due := process.Never
	for _, v := range r.replicas.voters {
		if a := &r.latest[v.place]; r.now < a.until {
			due = min(due, max(a.since, r.admitAt))
		}
	}
	return due
}

// readmitted returns the membership once a slot has granted an application.
func readmitted(old engine.Membership, a message.Application, slot engine.Slot) engine.Membership {
	next := engine.Membership{Since: slot, Voters: slices.Clone(old.Voters)}
	for i, v := range next.Voters {
		if v.ID.SameName(a.ID) {
			next.Voters[i].ID = a.ID
		}
	}
	return next
}
