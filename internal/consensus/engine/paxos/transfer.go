package paxos

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// An invitation is a leader's leave to skip the pre-vote. It holds in one era,
// for as long as no later ballot has begun.
type invitation struct {
	ballot Ballot
	era    Slot
}

// Transfer implements engine.Transferrer. Any voter could take over safely at once,
// but the leader waits until the transferee has nothing left to fetch.
//
// That may be never, if a quorum needs a snapshot that the leader withholds. Such a quorum has voted
// for all that is decided, and finds it again in a phase 1. So when it is asked a second time, the leader
// keeps out of their way. Not at the first: if they cannot elect one, only its reigns decide anything.
func (p *Paxos) Transfer(now process.Time, to engine.NodeID) bool {
	if p.leading == nil {
		return false
	}
	again := p.leading.askedToGo
	if p.leading.askedToGo = to == 0 && p.quorumNeedsSnapshot(now); !again || !p.leading.askedToGo {
		return p.leading.Transfer(now, p.log.membership.Voters, to)
	}
	p.dropRole(now)
	p.election.Reset(now.Add(abstention*p.cfg.ElectionTimeout), &p.cfg)
	return true
}

// abstention is how many election timeouts the others then have to elect one of themselves.
const abstention = 4

func (p *Paxos) quorumNeedsSnapshot(now process.Time) bool {
	return engine.IsMajority(p.log.membership.Voters, func(id engine.NodeID) bool {
		q := p.leading.Peer(id)
		return q != nil && q.Alive(now) && q.sent < p.log.base
	})
}

func (p *Paxos) pollTransfer(now process.Time) {
	switch invite, stepDown := p.leading.PollTransfer(now, p.log.membership.Voters, p.leading.last, p.stalled(now)); {
	case stepDown:
		p.dropRole(now)
	case invite != 0:
		p.sendEager(invite, timeoutNow{})
	}
}

func (timeoutNow) handle(p *Paxos, e envelope) error {
	if p.observeBallot(e.now, e.ballot); e.ballot == p.promised {
		p.invitation = invitation{e.ballot, e.era}
	}
	return nil
}

// pollInvitation takes up an invitation, once this node has reached its era.
func (p *Paxos) pollInvitation(now process.Time) {
	if p.promised == 0 || p.invitation != (invitation{p.promised, p.log.era}) {
		return
	}
	if p.invitation = (invitation{}); p.mayCampaign(now) {
		p.startBallot(now, true)
	}
}
