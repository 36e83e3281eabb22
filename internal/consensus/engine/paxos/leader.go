package paxos

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// leadership is what a node knows only while it leads.
type leadership struct {
	*leader.State[*peer]
	era        Slot
	last       Slot // it has proposed for every open slot up to here
	takeover   *takeover
	chainStart Slot
	change     *engine.Membership // proposed, and not yet decided
	askedToGo  bool               // at the last Transfer, while a quorum needed its snapshot
}

// accepting reports whether it is time for another batch. Waiting for the last
// one's sync is what makes batches: they hold whatever arrived meanwhile.
func (p *Paxos) accepting() bool {
	l, decided := p.leading, p.log.decided()
	return l.takeover == nil && !l.Transferring() && (l.change == nil || !l.change.Joint()) &&
		(l.last == p.log.base || p.log.at(l.last).acceptedIn <= p.disk.Durable) &&
		p.log.size(decided, l.last) < p.cfg.WindowBytes && l.last-decided < p.cfg.OpenSlots/2
}

// Propose implements engine.Engine.
func (p *Paxos) Propose(now process.Time, batch []byte) {
	if p.leading == nil || p.leading.takeover != nil {
		panic("paxos: only a leader that has started its chain proposes")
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
		if !engine.IsMajority(p.log.membership.Voters, func(id engine.NodeID) bool {
			if id == p.cfg.Self {
				return e.acceptedIn <= p.disk.Durable
			}
			return p.leading.Peer(id).hasAccepted(e.slot)
		}) {
			return
		}
		p.decideNext(now)
	}
}

// lead does the leader's share of Poll.
func (p *Paxos) lead(now process.Time) {
	l := p.leading
	if now >= l.HeartbeatAt && !p.quorumIsAlive(now) {
		p.dropRole(now)
	} else if l.takeover != nil {
		p.pollTakeover(now)
	}
	if p.leading == nil {
		return
	}
	for _, q := range l.Peers {
		p.replicate(q)
	}
	if l.StartHeartbeats(now, p.log.decided()) {
		for _, q := range l.Peers {
			p.sendEager(q.ID, heartbeat{acknowledged: q.Match, round: l.Reads.Round})
		}
	}
	p.answerReads()
	p.pollTransfer(now)
}

// quorumIsAlive is check-quorum: a leader that can get nothing chosen steps down,
// so that the followers it does reach are free to elect another.
func (p *Paxos) quorumIsAlive(now process.Time) bool {
	return engine.IsMajority(p.log.membership.Voters, func(id engine.NodeID) bool {
		return id == p.cfg.Self || p.leading.Peer(id).Alive(now)
	})
}

// fromPeer vets a message that is meant for the leader. It returns the sender's
// state, or nil if the message is to be ignored.
func (p *Paxos) fromPeer(e envelope) *peer {
	p.observeBallot(e.now, e.ballot)
	if p.leading == nil || e.ballot != p.promised {
		return nil
	}
	q := p.leading.Peer(e.from)
	if q != nil {
		q.Heard(e.now)
	}
	return q
}

func (m heartbeatReply) handle(p *Paxos, e envelope) error {
	if q := p.fromPeer(e); q != nil {
		awaited := q.Match < p.leading.last || p.leading.takeover != nil
		q.Replied(m.round, m.stalled, m.first && awaited)
		p.nudge(e.now, q)
	}
	return nil
}
