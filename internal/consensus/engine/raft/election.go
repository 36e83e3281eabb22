package raft

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// candidate is the state of one campaign.
type candidate struct {
	// pre marks a pre-vote, which asks whether the node could win the next term
	// without starting it. A node that is cut off thus cannot depose a healthy
	// leader when it returns (thesis §9.6).
	pre     bool
	ownVote engine.WriteSeq // the record of the node's vote for itself
	votes   []engine.NodeID
}

// A vacancy is the news that the leader of a term is gone.
type vacancy struct {
	term  Term
	until process.Time
	turn  time.Duration
}

// Gone implements engine.Engine. The node stops being loyal, and campaigns without
// waiting out its timeout. If the hint is wrong, the others refuse its pre-vote.
func (r *Raft) Gone(now process.Time, id engine.NodeID) {
	if r.following == nil || r.following.leader != id {
		return
	}
	r.dropRole(now)
	r.vacancy = vacancy{r.term, now.Add(r.cfg.ElectionTimeout), leader.Turn(&r.cfg, r.log.membership().Voters, id)}
	r.takeTurn(now)
}

func (r *Raft) takeTurn(now process.Time) {
	if v := r.vacancy; v.term == r.term && now < v.until {
		r.election.ExpireBy(now.Add(v.turn))
	}
}

func (r *Raft) onElectionTimeout(now process.Time) {
	r.election.Reset(now, &r.cfg)
	if c := r.candidate; c != nil && r.disk.Durable < c.ownVote {
		return // its requests have not even left; another term would fare no better
	}
	r.dropRole(now)
	if r.mayCampaign(now) {
		r.startPreVote(now)
	}
}

// mayCampaign reports whether this node could be a useful leader. One that an
// uncommitted entry removes may hold the only log that can win (thesis §4.2.2).
// So may a learner, if a candidate needs its vote under a membership that its own
// better log has superseded. Either transfers leadership once it has committed.
func (r *Raft) mayCampaign(now process.Time) bool {
	if r.stalled(now) {
		return false
	}
	if r.inTheWay {
		return true
	}
	for _, m := range slices.Backward(r.log.memberships) {
		if m.IsVoter(r.cfg.Self) {
			return true
		}
		if m.Since <= r.commit {
			break
		}
	}
	return false
}

func (r *Raft) startPreVote(now process.Time) {
	r.candidate = &candidate{pre: true}
	for _, id := range r.otherVoters() {
		r.sendForNextTerm(id, r.term+1, preVoteRequest{last: r.log.last()})
	}
	r.countVotes(now)
}

// startElection begins a new term and asks for votes in it (§5.2).
func (r *Raft) startElection(now process.Time, invited bool) {
	r.dropRole(now)
	r.election.Reset(now, &r.cfg)
	r.term++
	r.vote = r.cfg.Self
	r.candidate = &candidate{ownVote: r.saveState()}
	for _, id := range r.otherVoters() {
		r.send(id, voteRequest{last: r.log.last(), invited: invited})
	}
}

func (r *Raft) otherVoters() []engine.NodeID {
	var ids []engine.NodeID
	m := r.log.membership()
	for member := range m.All() {
		if member.ID != r.cfg.Self && m.IsVoter(member.ID) {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

func (r *Raft) countVotes(now process.Time) {
	c := r.candidate
	if r.disk.Durable < c.ownVote {
		return
	}
	won := quorumAgrees(r.log.membership(), func(id engine.NodeID) bool {
		return id == r.cfg.Self || slices.Contains(c.votes, id)
	})
	switch {
	case won && c.pre:
		r.startElection(now, false)
	case won:
		r.becomeLeader(now)
	}
}

func (r *Raft) addVote(e envelope) {
	if c := r.candidate; r.log.membership().IsVoter(e.from) && !slices.Contains(c.votes, e.from) {
		c.votes = append(c.votes, e.from)
		r.countVotes(e.now)
	}
}

// loyal reports whether this node knows of a live leader, and so turns
// candidates away (leader stickiness, thesis §4.2.3). Check-quorum makes sure
// that a leader which cannot do its job stops commanding loyalty.
func (r *Raft) loyal(now process.Time) bool {
	return r.leading != nil || r.following != nil && now.Sub(r.following.heardAt) < r.cfg.ElectionTimeout
}

// The envelope of a pre-vote carries the term that the sender would start.
func (m preVoteRequest) handle(r *Raft, e envelope) error {
	switch {
	case e.term <= r.term:
		// Without this answer, a node with the best log and an old term could
		// be refused for ever.
		r.sendEager(e.from, staleTerm{})
	case r.loyal(e.now):
	case m.last.atLeast(r.log.last()):
		r.sendForNextTerm(e.from, e.term, preVoteGrant{})
	default:
		r.inTheWay = true
		r.takeTurn(e.now) // its first may have come before the others had the news
	}
	return nil
}

func (preVoteGrant) handle(r *Raft, e envelope) error {
	if r.candidate != nil && r.candidate.pre && e.term == r.term+1 {
		r.addVote(e)
	}
	return nil
}

// A node votes whether or not it believes itself a voter: its log may be too
// short to say, and the candidate knows whose votes count (thesis §4.1).
func (m voteRequest) handle(r *Raft, e envelope) error {
	if e.term < r.term {
		r.sendEager(e.from, staleTerm{})
		return nil
	}
	if r.loyal(e.now) && !m.invited {
		return nil
	}
	r.observeTerm(e.now, e.term)
	if (r.vote == 0 || r.vote == e.from) && m.last.atLeast(r.log.last()) {
		r.vote = e.from
		r.saveState()
		r.dropRole(e.now)
		r.election.Reset(e.now, &r.cfg)
		r.send(e.from, voteGrant{})
	}
	return nil
}

func (voteGrant) handle(r *Raft, e envelope) error {
	if r.candidate != nil && !r.candidate.pre && e.term == r.term {
		r.addVote(e)
	}
	return nil
}

func (staleTerm) handle(r *Raft, e envelope) error {
	r.observeTerm(e.now, e.term)
	return nil
}
