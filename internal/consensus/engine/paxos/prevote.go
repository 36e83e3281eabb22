package paxos

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// Paxos is safe with any number of proposers, but gets on only with one. So a
// node first asks whether a quorum has lost its leader too. One that is cut off
// thus raises no ballot, and cannot depose a healthy leader when it returns.

// Gone implements engine.Engine. The node stops being loyal, and campaigns without
// waiting out its timeout. If the hint is wrong, the others refuse its pre-vote.
func (p *Paxos) Gone(now process.Time, id engine.NodeID) {
	if p.following != nil && p.following.leader == id {
		p.dropRole(now)
		p.election.ExpireBy(now.Add(leader.Turn(&p.cfg, p.log.membership.Voters, id)))
	}
}

func (p *Paxos) onElectionTimeout(now process.Time) {
	p.election.Reset(now, &p.cfg)
	if c := p.candidate; c != nil && p.disk.Durable < c.ownPromise {
		return // its prepares have not even left; another ballot would fare no better
	}
	p.dropRole(now)
	if !p.mayCampaign(now) {
		// It may be alone in knowing of a stop, which has made others voters.
		for _, id := range p.otherVoters() {
			p.sendEager(id, progress{})
		}
		return
	}
	p.candidate = &candidate{pre: true}
	for _, id := range p.otherVoters() {
		p.sendPreVote(id, p.promised+1, preVoteRequest{})
	}
	p.countAnswers(now)
}

func (p *Paxos) mayCampaign(now process.Time) bool {
	return p.votes(p.cfg.Self) && !p.stalled(now) && p.promised < maxBallot
}

// sendPreVote sends a message about a ballot that has not begun.
func (p *Paxos) sendPreVote(to engine.NodeID, b Ballot, m message) {
	h := p.header()
	h.ballot = b
	p.out.SendEager(to, encode(h, m))
	p.out.Hurry()
}

// loyal reports whether this node knows of a live leader, and so turns
// candidates away. Check-quorum makes sure that a leader which cannot do its job
// stops commanding loyalty.
func (p *Paxos) loyal(now process.Time) bool {
	return p.leading != nil || p.following != nil && now.Sub(p.following.heardAt) < p.cfg.ElectionTimeout
}

// farAheadOf reports whether a node that has decided so much would keep the
// cluster waiting, were it to lead.
func (p *Paxos) farAheadOf(decided Slot) bool {
	own := p.log.decided()
	return decided < own && (decided < p.log.base || p.log.size(decided, own-1) > p.cfg.WindowBytes)
}

func (preVoteRequest) handle(p *Paxos, e envelope) error {
	switch {
	case e.ballot <= p.promised || e.era < p.log.era:
		p.sendEager(e.from, refusal{})
	case p.loyal(e.now):
	case p.farAheadOf(e.decided):
		p.sendEager(e.from, progress{})
	default:
		p.sendPreVote(e.from, e.ballot, preVoteGrant{})
	}
	return nil
}

func (preVoteGrant) handle(p *Paxos, e envelope) error {
	if c := p.candidate; c != nil && c.pre && e.ballot == p.promised+1 && p.awaits(e.from) {
		c.answered = append(c.answered, e.from)
		p.countAnswers(e.now)
	}
	return nil
}

func (refusal) handle(p *Paxos, e envelope) error {
	p.observeBallot(e.now, e.ballot)
	return nil
}
