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
func (p *Paxos) Transfer(now process.Time, to engine.NodeID) bool {
	return p.leading != nil && p.leading.Transfer(now, p.log.membership.Voters, to)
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
