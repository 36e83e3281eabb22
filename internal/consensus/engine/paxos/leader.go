package paxos

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// leader is what a node knows only while it leads.
type leader struct {
	era      Slot
	last     Slot // it has proposed for every open slot up to here
	takeover *takeover
	opening  Slot
	change   *engine.Membership // proposed, and not yet decided

	peers       []*peer // every other member, learners included
	heartbeatAt process.Time
	// recentDecided and settledDecided are as of the last heartbeat and the one
	// before. A peer that has the latter is keeping up.
	recentDecided, settledDecided Slot
	reads                         engine.ReadRounds
	handover                      *handover
}

func (l *leader) peer(id engine.NodeID) *peer {
	for _, q := range l.peers {
		if q.id == id {
			return q
		}
	}
	return nil
}

// accepting reports whether it is time for another batch. Waiting for the last
// one's sync is what makes batches: they hold whatever arrived meanwhile.
func (p *Paxos) accepting() bool {
	l, decided := p.leading, p.log.decided()
	return l.takeover == nil && l.handover == nil && (l.change == nil || !l.change.Joint()) &&
		(l.last == p.log.base || p.log.at(l.last).acceptedIn <= p.disk.Durable) &&
		p.log.size(decided, l.last) < p.cfg.WindowBytes && l.last-decided < maxOpen/2
}

// Propose implements engine.Engine.
func (p *Paxos) Propose(now process.Time, batch []byte) {
	if p.leading == nil || p.leading.takeover != nil {
		panic("paxos: only a leader that has opened its ballot proposes")
	}
	p.proposeNew(now, Value{Kind: Batch}, batch)
}

// LimitTime implements engine.Engine.
func (p *Paxos) LimitTime(now process.Time, horizon time.Duration) { p.clock.Limit(now, horizon) }

func (p *Paxos) proposeNew(now process.Time, v Value, batch []byte) {
	v.Origin, v.Stamp = p.promised, p.clock.Stamp(now)
	p.propose(now, v, batch)
}

// propose starts phase 2 for the next slot, with the leader's own acceptance.
func (p *Paxos) propose(now process.Time, v Value, batch []byte) {
	l := p.leading
	l.last++
	e := p.acceptValue(now, l.last, v, batch)
	e.end = p.log.endOf(l.last-1) + e.size
}

// choose decides, in order, the slots that a quorum has accepted in this ballot.
// Each slot may have a different quorum.
func (p *Paxos) choose(now process.Time) {
	for p.leading != nil && p.log.decided() < p.leading.last {
		e := p.log.open[0]
		if !isQuorum(p.log.membership.Voters, func(id engine.NodeID) bool {
			if id == p.cfg.Self {
				return e.acceptedIn <= p.disk.Durable
			}
			return p.leading.peer(id).hasAccepted(e.slot)
		}) {
			return
		}
		p.decideNext(now)
	}
}

// lead does the leader's share of Poll.
func (p *Paxos) lead(now process.Time) {
	l := p.leading
	beat := now >= l.heartbeatAt
	if beat && !p.quorumIsAlive(now) {
		p.dropRole(now)
	} else if l.takeover != nil {
		p.pollTakeover(now)
	}
	if p.leading == nil {
		return
	}
	for _, q := range l.peers {
		p.replicate(q)
	}
	if newRound := l.reads.Start(); beat || newRound {
		for _, q := range l.peers {
			p.sendEager(q.id, heartbeat{acknowledged: q.through, round: l.reads.Round})
		}
	}
	if beat {
		l.heartbeatAt = now.Add(p.cfg.HeartbeatInterval)
		l.settledDecided, l.recentDecided = l.recentDecided, p.log.decided()
	}
	p.answerReads()
	p.pollHandover(now)
}

// quorumIsAlive is check-quorum: a leader that can get nothing chosen steps down,
// so that the followers it does reach are free to elect another.
func (p *Paxos) quorumIsAlive(now process.Time) bool {
	return isQuorum(p.log.membership.Voters, func(id engine.NodeID) bool {
		return id == p.cfg.Self || p.alive(now, p.leading.peer(id))
	})
}

func (p *Paxos) alive(now process.Time, q *peer) bool {
	return !q.cannotWrite() && now.Sub(q.heardAt) < 2*p.cfg.ElectionTimeout
}

func (p *Paxos) responsive(now process.Time, q *peer) bool {
	return q.answered && !q.cannotWrite() && now.Sub(q.heardAt) < p.cfg.ElectionTimeout
}

// fromPeer vets a message that is meant for the leader. It returns the sender's
// state, or nil if the message is to be ignored.
func (p *Paxos) fromPeer(e envelope) *peer {
	p.observeBallot(e.now, e.ballot)
	if p.leading == nil || e.ballot != p.promised {
		return nil
	}
	q := p.leading.peer(e.from)
	if q != nil {
		q.heardAt, q.answered = e.now, true
	}
	return q
}

func (m heartbeatReply) handle(p *Paxos, e envelope) error {
	if q := p.fromPeer(e); q != nil {
		q.round, q.stalled = max(q.round, m.round), m.stalled
		if l := p.leading; m.first && (q.through < l.last || l.takeover != nil) {
			q.falseStarts++
		}
		p.nudge(e.now, q)
	}
	return nil
}
