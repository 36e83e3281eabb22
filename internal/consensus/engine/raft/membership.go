package raft

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// Reconfigure implements engine.Reconfigurer, by joint consensus (§6). A change
// of learners alone affects no quorum, and takes one entry.
func (r *Raft) Reconfigure(now process.Time, target engine.Membership) bool {
	if r.leading == nil || r.leading.handover != nil {
		return false
	}
	// One change at a time, and none before the leader has committed in its own
	// term: an earlier leader may have left one that this log does not show.
	current := r.log.membership()
	if current.Joint() || current.Since > r.commit || !r.committedInTerm() {
		return false
	}
	next := engine.Membership{Voters: target.Voters, Learners: target.Learners}
	if !slices.Equal(next.Voters, current.Voters) {
		if !r.readyToVote(now, next) {
			return false
		}
		next.Outgoing = current.Voters
	}
	r.appendMembership(now, next)
	return true
}

// readyToVote reports whether the cluster would stay available under next: each
// new voter has caught up as a learner (thesis §4.2.1), and so has a quorum.
func (r *Raft) readyToVote(now process.Time, next engine.Membership) bool {
	ready := func(id engine.NodeID) bool { return id == r.cfg.Self || r.keepingUp(now, r.leading.peer(id)) }
	for _, v := range next.Voters {
		if !r.log.membership().IsVoter(v.ID) && !ready(v.ID) {
			return false
		}
	}
	return quorumAgrees(next, ready)
}

func (r *Raft) keepingUp(now process.Time, p *peer) bool {
	return p != nil && r.responsive(now, p) && p.match > 0 && p.match >= r.leading.settledCommit
}

func (r *Raft) responsive(now process.Time, p *peer) bool {
	return p.answered && !p.cannotWrite() && now.Sub(p.heardAt) < r.cfg.ElectionTimeout
}

// finishChange leaves a joint membership that has committed. Any leader does
// this, not only the one that began the change.
func (r *Raft) finishChange(now process.Time) {
	if m := r.log.membership(); m.Joint() && m.Since <= r.commit {
		r.appendMembership(now, engine.Membership{Voters: m.Voters, Learners: m.Learners})
	}
}

// appendMembership puts m in force at once, without waiting for it to commit.
func (r *Raft) appendMembership(now process.Time, m engine.Membership) {
	m.Since = r.log.lastIndex() + 1
	r.trackMembers(now, m)
	r.appendOwn(now, nil, &m)
}

// trackMembers makes the leader's peers those of m.
func (r *Raft) trackMembers(now process.Time, m engine.Membership) {
	var peers []*peer
	for member := range m.All() {
		if member.ID == r.cfg.Self || member.ID == 0 {
			continue
		}
		p := r.leading.peer(member.ID)
		if p == nil {
			last := r.log.lastIndex()
			p = &peer{id: member.ID, next: last + 1, windowBase: last, heardAt: now}
		}
		peers = append(peers, p)
	}
	r.leading.peers = peers
}

// removed reports whether a committed entry has taken away this node's vote.
func (r *Raft) removed() bool {
	m := r.log.membership()
	return m.Since <= r.commit && !m.IsVoter(r.cfg.Self)
}
