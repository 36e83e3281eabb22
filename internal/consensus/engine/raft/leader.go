package raft

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// becomeLeader starts the term with an empty entry. Until that commits, the
// leader cannot tell which older entries are committed (§8).
func (r *Raft) becomeLeader(now process.Time) {
	r.dropRole(now)
	r.inTheWay = false
	r.leading = leader.New[*peer](now, &r.cfg, r.commit)
	r.trackMembers(now, r.log.membership())
	r.clock.Resume(now)
	r.appendOwn(now, nil, nil)
}

// accepting reports whether it is time for another batch. Waiting for the last
// one's sync is what makes batches: they hold whatever arrived meanwhile.
func (r *Raft) accepting() bool {
	last := r.log.lastIndex()
	return !r.leading.Transferring() &&
		r.log.membership().IsVoter(r.cfg.Self) &&
		r.durableIndex() == last &&
		r.log.size(r.commit, last) < r.cfg.WindowBytes
}

// Propose implements engine.Engine.
func (r *Raft) Propose(now process.Time, batch []byte) {
	if r.leading == nil {
		panic("raft: only a leader proposes")
	}
	r.appendOwn(now, batch, nil)
}

// LimitTime implements engine.Engine.
func (r *Raft) LimitTime(now process.Time, horizon time.Duration) { r.clock.Limit(now, horizon) }

func (r *Raft) appendOwn(now process.Time, batch []byte, membership *engine.Membership) {
	r.appendEntry(entryHead{term: r.term, time: r.clock.Stamp(now), membership: membership}, batch)
}

// advanceCommit applies the commit rule. Counting copies proves an entry
// committed only if it is of this term; earlier ones follow (§5.4.2, figure 8).
func (r *Raft) advanceCommit(now process.Time) {
	stored := quorumValue(r.log.membership(), func(id engine.NodeID) Index {
		if id == r.cfg.Self {
			return r.durableIndex()
		}
		return r.leading.Peer(id).Match
	})
	if stored > r.commit && r.log.id(stored).term == r.term {
		r.commit = stored
		r.finishChange(now)
	}
}

func (r *Raft) committedInTerm() bool { return r.log.id(r.commit).term == r.term }

// lead does the leader's share of Poll.
func (r *Raft) lead(now process.Time) {
	l := r.leading
	if now >= l.HeartbeatAt && !r.quorumIsAlive(now) {
		r.dropRole(now)
		return
	}
	for _, p := range l.Peers {
		r.replicate(p)
	}
	if l.StartHeartbeats(now, r.commit) {
		r.sendHeartbeats()
	}
	r.answerReads()
	r.pollTransfer(now)
}

// quorumIsAlive is check-quorum: a leader that cannot commit steps down, so
// that the followers it does reach are free to elect another (thesis §6.2).
// A follower that cannot write may answer heartbeats, but is no help in that.
func (r *Raft) quorumIsAlive(now process.Time) bool {
	return quorumAgrees(r.log.membership(), func(id engine.NodeID) bool {
		return id == r.cfg.Self || r.leading.Peer(id).Alive(now)
	})
}

func (r *Raft) sendHeartbeats() {
	for _, p := range r.leading.Peers {
		// Naming an entry that the peer has acknowledged lets it notice if it
		// has lost that entry since.
		commit := entryID{index: min(r.commit, p.Match)}
		if commit.index >= r.log.base.index {
			commit = r.log.id(commit.index)
		}
		r.sendEager(p.ID, heartbeat{commit: commit, round: r.leading.Reads.Round})
	}
}

// fromPeer vets a message that is meant for the leader. It returns the sender's
// state, or nil if the message is to be ignored.
func (r *Raft) fromPeer(e envelope) *peer {
	r.observeTerm(e.now, e.term)
	if r.leading == nil || e.term != r.term {
		return nil
	}
	p := r.leading.Peer(e.from)
	if p != nil {
		p.Heard(e.now)
	}
	return p
}

func (m heartbeatReply) handle(r *Raft, e envelope) error {
	if p := r.fromPeer(e); p != nil {
		p.Replied(m.round, m.stalled, m.first && p.Match < r.log.lastIndex())
		r.nudge(e.now, p)
	}
	return nil
}
