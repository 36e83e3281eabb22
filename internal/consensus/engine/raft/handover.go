package raft

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// handover is a leadership transfer in progress (thesis §3.10). The leader
// stops proposing, waits until the heir has its whole log, and invites it to
// start an election at once.
type handover struct {
	heir     engine.NodeID
	inviteAt process.Time
	deadline process.Time
}

// Transfer implements engine.Transferrer.
func (r *Raft) Transfer(now process.Time, to engine.NodeID) bool {
	if r.leading == nil {
		return false
	}
	if h := r.leading.handover; h != nil {
		return to == 0 || to == h.heir
	}
	heir := r.bestHeir(now, to)
	if heir == nil {
		return false
	}
	r.leading.handover = &handover{heir: heir.id, inviteAt: now, deadline: now.Add(r.cfg.ElectionTimeout)}
	return true
}

// bestHeir returns the responsive voter with the most of the log, or nil. If
// only is set, it considers no other.
func (r *Raft) bestHeir(now process.Time, only engine.NodeID) *peer {
	var best *peer
	for _, p := range r.leading.peers {
		eligible := (only == 0 || p.id == only) && engine.Includes(r.log.membership().Voters, p.id) && r.responsive(now, p)
		if eligible && (best == nil || p.match > best.match) {
			best = p
		}
	}
	return best
}

func (r *Raft) pollHandover(now process.Time) {
	l := r.leading
	if r.removed() && r.committedInTerm() {
		// The node may stop at any moment now, so it does not wait for the heir.
		if heir := r.bestHeir(now, 0); heir != nil {
			r.sendEager(heir.id, timeoutNow{})
		}
		r.dropRole(now)
		return
	}
	if l.handover != nil && now >= l.handover.deadline {
		l.handover = nil
		if r.stalled(now) {
			// What the heir lacks may be on the hung disk. An election needs none of it.
			r.dropRole(now)
			return
		}
	}
	if r.stalled(now) {
		r.Transfer(now, 0)
	}
	if h := l.handover; h != nil && now >= h.inviteAt {
		if heir := l.peer(h.heir); heir != nil && heir.match == r.log.lastIndex() {
			r.sendEager(h.heir, timeoutNow{})
			h.inviteAt = now.Add(r.cfg.HeartbeatInterval)
		}
	}
}

func (timeoutNow) handle(r *Raft, e envelope) error {
	if r.fromLeader(e) && r.mayCampaign(e.now) {
		r.startElection(e.now, true)
	}
	return nil
}
