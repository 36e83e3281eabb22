package raft

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// Reconfigure implements engine.Reconfigurer, by joint consensus (§6). A change
// of learners alone affects no quorum, and takes one entry.
func (r *Raft) Reconfigure(now process.Time, target engine.Membership) bool {
	if r.leading == nil || r.leading.Transferring() {
		return false
	}
	// One change at a time, and none before the leader has committed in its own
	// term: an earlier leader may have left one that this log does not show.
	current := r.log.membership()
	if current.Joint() || current.Since > r.commit || !r.committedInTerm() {
		return false
	}
	next, ok := r.leading.NextMembership(now, current.Voters, target)
	if ok {
		r.appendMembership(now, next)
	}
	return ok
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
	last := r.log.lastIndex()
	r.leading.Track(now, m, func() *peer { return &peer{next: last + 1, windowBase: last} })
}

// removed reports whether a committed entry has taken away this node's vote.
func (r *Raft) removed() bool {
	m := r.log.membership()
	return m.Since <= r.commit && !m.IsVoter(r.cfg.Self)
}

// quorumValue returns the highest value that a quorum has reached. In a joint
// membership that takes a majority of the old voters and one of the new (§6).
func quorumValue[T ~uint64](m engine.Membership, value func(engine.NodeID) T) T {
	reached := engine.MajorityValue(m.Voters, value)
	if m.Joint() {
		reached = min(reached, engine.MajorityValue(m.Outgoing, value))
	}
	return reached
}

// quorumAgrees reports whether yes holds for a quorum.
func quorumAgrees(m engine.Membership, yes func(engine.NodeID) bool) bool {
	return quorumValue(m, func(id engine.NodeID) uint64 {
		if yes(id) {
			return 1
		}
		return 0
	}) == 1
}
