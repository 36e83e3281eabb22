package raft

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// A Term is a period with at most one leader (§5.1).
type Term uint64

// An Index is a place in the log. Each entry holds one batch, so it is a slot.
type Index = engine.Slot

// Raft is one node's share of the protocol.
type Raft struct {
	cfg engine.Config
	out *engine.Output

	// What survives a restart. Losing the latest commit index is harmless.
	term   Term
	vote   engine.NodeID
	log    log
	commit Index

	snapshot entryID // the last entry that the newest snapshot covers
	clock    engine.LogClock
	disk     leader.Disk

	// At most one of these is set. With none the node is a follower that knows
	// no leader.
	following *follower
	candidate *candidate
	leading   *leader.State[*peer]

	election leader.ElectionTimer
	// inTheWay says that, since it last had a leader, this node has refused a
	// pre-vote because its own log is better.
	inTheWay bool
	vacancy  vacancy
	replied  bool // to a heartbeat, since it started
}

// New returns a node that is ready for Replay and Start.
func New(cfg engine.Config) engine.Engine {
	return &Raft{cfg: cfg, out: cfg.Out}
}

// Receive implements engine.Engine.
func (r *Raft) Receive(now process.Time, from engine.NodeID, head []byte, batches [][]byte) error {
	term, m, err := decode(head, batches)
	if err != nil {
		return err
	}
	return m.handle(r, envelope{now: now, from: from, term: term})
}

// An envelope is what comes with every message.
type envelope struct {
	now  process.Time
	from engine.NodeID
	term Term
}

// send sends a message once all that this node has written is durable.
func (r *Raft) send(to engine.NodeID, m message) {
	r.out.Send(to, encode(r.term, m))
	r.prioritise(m)
}

// sendEager sends a message without waiting for the disk.
func (r *Raft) sendEager(to engine.NodeID, m message, batches ...engine.WriteSeq) {
	r.out.SendEager(to, encode(r.term, m), batches...)
	r.prioritise(m)
}

// sendForNextTerm sends a pre-vote's message, in a term that has not begun.
func (r *Raft) sendForNextTerm(to engine.NodeID, term Term, m message) {
	r.out.SendEager(to, encode(term, m))
	r.prioritise(m)
}

// prioritise lets the message just sent overtake the entries on a slow link,
// unless it presumes that they have arrived.
func (r *Raft) prioritise(m message) {
	switch m.(type) {
	case appendRequest, commitNotice, timeoutNow:
	default:
		r.out.Hurry()
	}
}

// observeTerm moves to a later term, as a follower (§5.1).
func (r *Raft) observeTerm(now process.Time, term Term) {
	if term <= r.term {
		return
	}
	r.term, r.vote = term, 0
	r.saveState()
	r.dropRole(now)
}

// dropRole makes the node a follower of nobody.
func (r *Raft) dropRole(now process.Time) {
	if r.leading != nil {
		r.election.Reset(now, &r.cfg)
	}
	r.following, r.candidate, r.leading = nil, nil, nil
}

// Durable implements engine.Engine.
func (r *Raft) Durable(now process.Time, through engine.WriteSeq) {
	r.disk.Synced(now, through)
	switch {
	case r.candidate != nil:
		r.countVotes(now)
	case r.leading != nil:
		r.advanceCommit(now)
	}
}

// Poll implements engine.Engine.
func (r *Raft) Poll(now process.Time) process.Time {
	if r.leading == nil && now >= r.election.Deadline {
		r.onElectionTimeout(now)
	}
	if r.leading != nil {
		r.lead(now)
	}
	if r.following != nil {
		r.flushAck()
	}
	wake := r.disk.Poll(now, &r.cfg, r.commit, r.leading != nil && r.commit < r.log.lastIndex(), r.saveState)
	if r.leading != nil {
		return min(wake, r.leading.HeartbeatAt)
	}
	return min(wake, r.election.Deadline)
}

// Decision implements engine.Engine.
func (r *Raft) Decision(slot engine.Slot) engine.Decision {
	if slot > r.commit {
		panic("raft: asked for a slot that is not committed")
	}
	return r.describe(slot)
}

// Held implements engine.Engine.
func (r *Raft) Held(slot engine.Slot) (engine.Decision, bool) {
	if slot <= r.log.base.index || slot > r.log.lastIndex() {
		return engine.Decision{}, false
	}
	return r.describe(slot), true
}

func (r *Raft) describe(slot engine.Slot) engine.Decision {
	e := r.log.at(slot)
	return engine.Decision{
		Position:   engine.Position{Slot: slot, Time: e.time, EngineState: engineStateOf(e.term)},
		Reign:      uint64(e.term),
		Opens:      r.log.id(slot-1).term != e.term,
		Write:      e.write,
		Membership: e.membership,
	}
}

// Status implements engine.Engine.
func (r *Raft) Status() engine.Status {
	s := engine.Status{Epoch: uint64(r.term), Decided: r.commit, Membership: r.log.membership(), Clock: r.clock}
	switch {
	case r.leading != nil:
		s.Leader, s.Accepting = r.cfg.Self, r.accepting()
	case r.following != nil:
		s.Leader = r.following.leader
	}
	return s
}
