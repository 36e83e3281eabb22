package paxos

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// handover is a leadership transfer in progress. The leader stops proposing, and
// invites the heir to start a ballot at once. Any voter could take over safely,
// but the leader waits until the heir has nothing left to fetch.
type handover struct {
	heir     engine.NodeID
	inviteAt process.Time
	deadline process.Time
}

// An invitation is a leader's leave to skip the pre-vote. It holds in one era,
// for as long as no later ballot has begun.
type invitation struct {
	ballot Ballot
	era    Slot
}

// Transfer implements engine.Transferrer.
func (p *Paxos) Transfer(now process.Time, to engine.NodeID) bool {
	if p.leading == nil {
		return false
	}
	if h := p.leading.handover; h != nil {
		return to == 0 || to == h.heir
	}
	heir := p.bestHeir(now, to)
	if heir == nil {
		return false
	}
	p.leading.handover = &handover{heir: heir.id, inviteAt: now, deadline: now.Add(p.cfg.ElectionTimeout)}
	return true
}

// bestHeir returns the responsive voter that holds the most, or nil. If only is
// set, it considers no other.
func (p *Paxos) bestHeir(now process.Time, only engine.NodeID) *peer {
	var best *peer
	for _, q := range p.leading.peers {
		eligible := (only == 0 || q.id == only) && p.votes(q.id) && p.responsive(now, q)
		if eligible && (best == nil || q.through > best.through) {
			best = q
		}
	}
	return best
}

func (p *Paxos) pollHandover(now process.Time) {
	l := p.leading
	if l.handover != nil && now >= l.handover.deadline {
		l.handover = nil
		if p.stalled(now) {
			// What the heir lacks may be on the hung disk. An election needs none of it.
			p.dropRole(now)
			return
		}
	}
	if p.stalled(now) {
		p.Transfer(now, 0)
	}
	if h := l.handover; h != nil && now >= h.inviteAt {
		if heir := l.peer(h.heir); heir != nil && heir.through >= l.last {
			p.sendEager(h.heir, timeoutNow{})
			h.inviteAt = now.Add(p.cfg.HeartbeatInterval)
		}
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
