package paxos

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// follower is what a node knows only while it follows a leader.
type follower struct {
	leader  engine.NodeID
	era     Slot // the leader's, which is the node's own or later
	heardAt process.Time
	through Slot // every slot up to here is decided, or accepted in this ballot

	pass uint64
	seen Slot // the highest slot that the leader is known to have sent in that pass
	// replyDue asks for a reply at the next Poll, so that one serves a burst.
	replyDue bool
}

// fromLeader vets a message that only a leader sends, and reports whether to act
// on it. It raises the promise, whether or not this node saw the prepare.
func (p *Paxos) fromLeader(e envelope) bool {
	if e.ballot < p.promised || e.era < p.log.era {
		p.sendEager(e.from, refusal{})
		return false
	}
	p.observeBallot(e.now, e.ballot)
	if f := p.following; f == nil || f.leader != e.from || f.era != e.era {
		p.dropRole(e.now)
		p.following = &follower{leader: e.from, era: e.era}
	}
	p.following.heardAt = e.now
	p.election.Reset(e.now, &p.cfg)
	p.extendThrough()
	return true
}

// inBallot reports whether an entry holds what the leader proposed for its slot.
// Ballots of different eras have nothing to do with each other.
func (p *Paxos) inBallot(e *entry) bool {
	return e != nil && e.accepted == p.promised && p.following.era == p.log.era
}

func (p *Paxos) extendThrough() {
	f := p.following
	f.through = max(f.through, p.log.decided())
	for p.inBallot(p.log.at(f.through + 1)) {
		f.through++
	}
}

// followDecisions decides what the leader has, as far as this node holds the
// leader's values. A stop ends the leader's ballot, and so the following.
func (p *Paxos) followDecisions(e envelope) {
	for p.following != nil && p.log.decided() < e.decided && p.inBallot(p.log.at(p.log.decided()+1)) {
		p.decideNext(e.now)
	}
}

func (m accept) handle(p *Paxos, e envelope) error {
	if !p.fromLeader(e) {
		return nil
	}
	f := p.following
	if m.pass > f.pass {
		f.pass, f.seen = m.pass, 0
	}
	if m.pass == f.pass {
		f.seen = max(f.seen, m.last())
	}
	f.replyDue = true
	p.followDecisions(e)
	for i := 0; i < len(m.values) && p.following != nil; i++ {
		switch slot, decided := m.first+Slot(i), p.log.decided(); {
		case slot <= decided || slot > decided+p.cfg.OpenSlots || p.inBallot(p.log.at(slot)):
		case slot == decided+1 && slot <= e.decided:
			p.learn(e.now, m.values[i], m.batches[i])
			p.followDecisions(e)
		case e.era == p.log.era:
			p.acceptValue(e.now, slot, m.values[i], m.batches[i])
		}
	}
	return nil
}

// flushAccepted sends the pending reply, which waits for the disk.
func (p *Paxos) flushAccepted() {
	f := p.following
	if !f.replyDue {
		return
	}
	p.extendThrough()
	reply := accepted{through: f.through, pass: f.pass, seen: f.seen}
	above, _ := p.log.search(f.through + 1)
	for _, e := range p.log.open[above:] {
		switch n := len(reply.beyond); {
		case !p.inBallot(e):
		case n > 0 && reply.beyond[n-1].last == e.slot-1:
			reply.beyond[n-1].last++
		default:
			reply.beyond = append(reply.beyond, span{e.slot, e.slot})
		}
	}
	p.send(f.leader, reply)
	f.replyDue = false
}

func (chosen) handle(p *Paxos, e envelope) error {
	if p.fromLeader(e) {
		p.followDecisions(e)
	}
	return nil
}

// The reply says only that this node has promised no later ballot. That stays
// true through a crash, so it need not wait for the disk, and a disk that is only
// slow does not cost the leader its quorum.
func (m heartbeat) handle(p *Paxos, e envelope) error {
	if !p.fromLeader(e) {
		return nil
	}
	if m.acknowledged > p.following.through {
		return engine.ErrRolledBack
	}
	p.followDecisions(e)
	p.sendEager(e.from, heartbeatReply{round: m.round, stalled: p.stalled(e.now), first: !p.replied})
	p.replied = true
	return nil
}
