package paxos

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// A Ballot numbers one attempt to lead.
type Ballot uint64

// A Slot is one instance of consensus.
type Slot = engine.Slot

// Paxos is one node's share of the protocol: proposer, acceptor and learner.
type Paxos struct {
	cfg engine.Config
	out *engine.Output

	// What survives a restart.
	promised   Ballot        // nothing lower is accepted
	promisedTo engine.NodeID // zero if that ballot was only heard of
	log        log

	snapshot Slot // the last that the newest snapshot covers
	clock    engine.LogClock
	disk     leader.Disk

	// At most one of these is set. With none the node knows no leader.
	following *follower
	candidate *candidate
	leading   *leadership

	election   leader.ElectionTimer
	invitation invitation
	lesson     inquiry // for chosen values
	replied    bool    // to a heartbeat, since it started
}

// New returns a node that is ready for Replay and Start.
func New(cfg engine.Config) engine.Engine {
	return &Paxos{cfg: cfg, out: cfg.Out}
}

// An envelope is what comes with every message.
type envelope struct {
	header
	now  process.Time
	from engine.NodeID
}

// Receive implements engine.Engine.
func (p *Paxos) Receive(now process.Time, from engine.NodeID, head []byte, batches [][]byte) error {
	h, m, err := decode(head, batches)
	if err != nil {
		return err
	}
	e := envelope{header: h, now: now, from: from}
	if err := m.handle(p, e); err != nil {
		return err
	}
	p.learnFrom(e)
	return nil
}

func (p *Paxos) header() header {
	h := header{ballot: p.promised, era: p.log.era, decided: p.log.decided()}
	if p.leading != nil {
		h.era = p.leading.era // it differs as the leader announces its stop
	}
	return h
}

// send sends a message once all that this node has written is durable.
func (p *Paxos) send(to engine.NodeID, m message) {
	p.out.Send(to, encode(p.header(), m))
	p.prioritise(m)
}

// sendEager sends a message without waiting for the disk.
func (p *Paxos) sendEager(to engine.NodeID, m message, batches ...engine.WriteSeq) {
	p.out.SendEager(to, encode(p.header(), m), batches...)
	p.prioritise(m)
}

// prioritise lets the message just sent overtake the values on a slow link,
// unless it presumes that they have arrived.
func (p *Paxos) prioritise(m message) {
	switch m.(type) {
	case accept, values, chosen, timeoutNow:
	default:
		p.out.Hurry()
	}
}

// observeBallot raises the promise to a later ballot, which ends any role.
func (p *Paxos) observeBallot(now process.Time, b Ballot) {
	if b <= p.promised {
		return
	}
	p.dropRole(now)
	p.promised, p.promisedTo = b, 0
	p.saveState()
}

func (p *Paxos) dropRole(now process.Time) {
	if p.leading != nil {
		p.election.Reset(now, &p.cfg)
	}
	p.following, p.candidate, p.leading = nil, nil, nil
}

// votes reports whether a node is an acceptor of the present era.
func (p *Paxos) votes(id engine.NodeID) bool { return engine.Includes(p.log.membership.Voters, id) }

func (p *Paxos) otherVoters() []engine.NodeID {
	var ids []engine.NodeID
	for _, v := range p.log.membership.Voters {
		if v.ID != p.cfg.Self {
			ids = append(ids, v.ID)
		}
	}
	return ids
}

// Durable implements engine.Engine.
func (p *Paxos) Durable(now process.Time, through engine.WriteSeq) {
	p.disk.Synced(now, through)
	switch {
	case p.candidate != nil:
		p.countAnswers(now)
	case p.leading != nil:
		p.choose(now)
	}
}

// Poll implements engine.Engine.
func (p *Paxos) Poll(now process.Time) process.Time {
	p.pollInvitation(now)
	if p.leading == nil && now >= p.election.Deadline {
		p.onElectionTimeout(now)
	}
	wake := process.Never
	switch {
	case p.leading != nil:
		p.lead(now)
	case p.candidate != nil:
		wake = p.pollPrepare(now)
	case p.following != nil:
		p.flushAccepted()
	}
	undecided := p.leading != nil && p.log.decided() < p.leading.last
	wake = min(wake, p.disk.Poll(now, &p.cfg, p.log.decided(), undecided, p.saveState))
	if p.leading != nil {
		return min(wake, p.leading.HeartbeatAt)
	}
	return min(wake, p.election.Deadline)
}

// Decision implements engine.Engine.
func (p *Paxos) Decision(slot Slot) engine.Decision {
	if slot > p.log.decided() {
		panic("paxos: asked for a slot that is not decided")
	}
	return p.log.decision(slot)
}

// Held implements engine.Engine.
func (p *Paxos) Held(slot Slot) (engine.Decision, bool) {
	e := p.log.at(slot)
	switch {
	case e == nil:
		return engine.Decision{}, false
	case slot <= p.log.decided():
		return p.log.decision(slot), true
	}
	return p.log.undecided(e), true
}

// Status implements engine.Engine.
func (p *Paxos) Status() engine.Status {
	s := engine.Status{Epoch: uint64(p.promised), Decided: p.log.decided(), Membership: p.log.membership}
	switch {
	case p.leading != nil:
		s.Leader, s.Accepting, s.Clock = p.cfg.Self, p.accepting(), p.clock
	case p.following != nil:
		s.Leader = p.following.leader
	}
	return s
}
