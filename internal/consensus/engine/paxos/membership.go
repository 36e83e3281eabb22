package paxos

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// Reconfigure implements engine.Reconfigurer. A membership is in force once it is
// decided. A change of learners alone affects no quorum, and stops nothing.
//
// A stop entry lists the old voters as outgoing. They count in no later quorum,
// but they must not leave while they may be alone in knowing of the stop. So the
// next era lets them go, which proves that a quorum of its voters has learnt it.
func (p *Paxos) Reconfigure(now process.Time, target engine.Membership) bool {
	l := p.leading
	if l == nil || l.Transferring() || l.change != nil || !p.established() {
		return false
	}
	next, ok := l.NextMembership(now, p.log.membership.Voters, target)
	if ok {
		p.proposeChange(now, next)
	}
	return ok
}

func (p *Paxos) proposeChange(now process.Time, m engine.Membership) {
	m.Since = p.leading.last + 1
	p.leading.change = &m
	p.proposeNew(now, Value{Kind: Change, Membership: &m}, nil)
}

// finishChange lets the outgoing voters go.
func (p *Paxos) finishChange(now process.Time) {
	if m := p.log.membership; m.Joint() {
		p.proposeChange(now, engine.Membership{Voters: m.Voters, Learners: m.Learners})
	}
}

// endEra follows the decision of a stop entry, which ends every ballot of its era.
// The leader invites a voter of the next, itself if it is one, to start another.
func (p *Paxos) endEra(now process.Time) {
	p.saveState()
	if f := p.following; f != nil && f.era >= p.log.era {
		return // it is catching up with a leader of a later era
	}
	var transferee engine.NodeID
	if l := p.leading; l != nil {
		for _, q := range l.Peers {
			p.sendEager(q.ID, chosen{})
		}
		if p.votes(p.cfg.Self) {
			p.invitation = invitation{p.promised, p.log.era}
		} else {
			transferee = l.Transferee(now, p.log.membership.Voters, 0)
		}
	}
	p.dropRole(now)
	if transferee != 0 {
		p.sendEager(transferee, timeoutNow{})
	}
}

// trackMembers makes the leader's peers those of the membership.
func (p *Paxos) trackMembers(now process.Time) {
	decided := p.log.decided()
	p.leading.Track(now, p.log.membership, func() *peer { return &peer{sent: decided, windowBase: decided} })
}
