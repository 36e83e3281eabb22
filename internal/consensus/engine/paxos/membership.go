package paxos

import (
	"slices"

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
	l, current := p.leading, p.log.membership
	if l == nil || l.handover != nil || l.change != nil || !p.established() {
		return false
	}
	next := engine.Membership{Voters: target.Voters, Learners: target.Learners}
	if !slices.Equal(next.Voters, current.Voters) {
		if !p.readyToVote(now, next.Voters) {
			return false
		}
		next.Outgoing = current.Voters
	}
	p.proposeChange(now, next)
	return true
}

// readyToVote reports whether the cluster would stay available with these voters:
// each new one has caught up as a learner, and so has a quorum.
func (p *Paxos) readyToVote(now process.Time, voters []engine.Member) bool {
	ready := func(id engine.NodeID) bool {
		q := p.leading.peer(id)
		return id == p.cfg.Self || q != nil && p.responsive(now, q) && q.through > 0 && q.through >= p.leading.settledDecided
	}
	for _, v := range voters {
		if !p.votes(v.ID) && !ready(v.ID) {
			return false
		}
	}
	return isQuorum(voters, ready)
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
	var heir *peer
	if l := p.leading; l != nil {
		for _, q := range l.peers {
			p.sendEager(q.id, chosen{})
		}
		if p.votes(p.cfg.Self) {
			p.invitation = invitation{p.promised, p.log.era}
		} else {
			heir = p.bestHeir(now, 0)
		}
	}
	p.dropRole(now)
	if heir != nil {
		p.sendEager(heir.id, timeoutNow{})
	}
}

// trackMembers makes the leader's peers those of the membership.
func (p *Paxos) trackMembers(now process.Time) {
	var peers []*peer
	for member := range p.log.membership.All() {
		if member.ID == p.cfg.Self || member.ID == 0 {
			continue
		}
		q := p.leading.peer(member.ID)
		if q == nil {
			q = &peer{id: member.ID, sent: p.log.decided(), windowBase: p.log.decided(), heardAt: now}
		}
		peers = append(peers, q)
	}
	p.leading.peers = peers
}
