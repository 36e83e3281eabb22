package paxos

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// candidate is the state of one pre-vote, or of one phase 1.
type candidate struct {
	pre      bool
	answered []engine.NodeID

	invited    bool
	ownPromise engine.WriteSeq
	prepareAt  process.Time // when to ask those who have not promised
	findings   findings
}

// findings has, for each open slot, the report with the highest ballot.
type findings struct {
	bySlot map[Slot]finding
	last   Slot
}

type finding struct {
	report
	holder engine.NodeID
}

func (f *findings) add(holder engine.NodeID, reports []report) {
	for _, r := range reports {
		if r.accepted > f.bySlot[r.slot].accepted {
			f.bySlot[r.slot] = finding{r, holder}
		}
		f.last = max(f.last, r.slot)
	}
}

// startBallot begins phase 1. The prepares wait for the node's own promise to be
// durable, so that it cannot use the ballot again after a restart.
func (p *Paxos) startBallot(now process.Time, invited bool) {
	p.dropRole(now)
	p.election.Reset(now, &p.cfg)
	p.promised, p.promisedTo = p.promised+1, p.cfg.Self
	p.candidate = &candidate{invited: invited, ownPromise: p.saveState(), findings: findings{bySlot: map[Slot]finding{}}}
	p.sendPrepares(now)
}

// awaits reports whether an answer from a node would be news to the candidate.
func (p *Paxos) awaits(id engine.NodeID) bool {
	return p.votes(id) && !slices.Contains(p.candidate.answered, id)
}

func (p *Paxos) sendPrepares(now process.Time) {
	c := p.candidate
	c.prepareAt = now.Add(p.cfg.HeartbeatInterval)
	for _, id := range p.otherVoters() {
		if p.awaits(id) {
			p.send(id, prepare{invited: c.invited})
		}
	}
}

// pollPrepare repeats the prepare, since an answer is of use only when both sides
// have learnt enough.
func (p *Paxos) pollPrepare(now process.Time) (wake process.Time) {
	c := p.candidate
	if c.pre || p.disk.Durable < c.ownPromise {
		return process.Never
	}
	if now >= c.prepareAt {
		p.sendPrepares(now)
	}
	return c.prepareAt
}

func (m prepare) handle(p *Paxos, e envelope) error {
	if e.ballot < p.promised || e.era < p.log.era {
		p.sendEager(e.from, refusal{})
		return nil
	}
	if e.era > p.log.era || p.loyal(e.now) && !m.invited {
		return nil
	}
	p.observeBallot(e.now, e.ballot)
	if p.promisedTo == 0 {
		p.dropRole(e.now)
		p.election.Reset(e.now, &p.cfg)
		p.promisedTo = e.from
		p.saveState()
	}
	if p.promisedTo == e.from {
		p.send(e.from, promise{reports: p.reportsAbove(e.decided)})
	}
	return nil
}

func (p *Paxos) reportsAbove(slot Slot) []report {
	var reports []report
	for _, e := range p.log.open {
		if e.slot > slot {
			reports = append(reports, report{slot: e.slot, accepted: e.accepted, origin: e.Origin})
		}
	}
	return reports
}

// A promise reports nothing of its sender's decided slots, so it counts only at a
// candidate that has decided them too.
func (m promise) handle(p *Paxos, e envelope) error {
	c := p.candidate
	if c == nil || c.pre || e.ballot != p.promised || e.era != p.log.era || !p.awaits(e.from) {
		return nil
	}
	if e.decided <= p.log.decided() {
		c.answered = append(c.answered, e.from)
		c.findings.add(e.from, m.reports)
		p.countAnswers(e.now)
	}
	return nil
}

func (p *Paxos) countAnswers(now process.Time) {
	c := p.candidate
	won := p.disk.Durable >= c.ownPromise && engine.IsMajority(p.log.membership.Voters, func(id engine.NodeID) bool {
		return id == p.cfg.Self || slices.Contains(c.answered, id)
	})
	switch {
	case won && c.pre:
		p.startBallot(now, false)
	case won:
		c.findings.add(p.cfg.Self, p.reportsAbove(0))
		p.becomeLeader(now, c.findings)
	}
}
