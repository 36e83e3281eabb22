package raft

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// Transfer implements engine.Transferrer.
func (r *Raft) Transfer(now process.Time, to engine.NodeID) bool {
	return r.leading != nil && r.leading.Transfer(now, r.log.membership().Voters, to)
}

func (r *Raft) pollTransfer(now process.Time) {
	voters := r.log.membership().Voters
	var invite engine.NodeID
	var stepDown bool
	if r.removed() && r.committedInTerm() {
		// The node may stop at any moment now, so it does not wait for the transferee.
		invite, stepDown = r.leading.Transferee(now, voters, 0), true
	} else {
		invite, stepDown = r.leading.PollTransfer(now, voters, r.log.lastIndex(), r.stalled(now))
	}
	if invite != 0 {
		r.sendEager(invite, timeoutNow{})
	}
	if stepDown {
		r.dropRole(now)
	}
}

func (timeoutNow) handle(r *Raft, e envelope) error {
	if r.fromLeader(e) && r.mayCampaign(e.now) {
		r.startElection(e.now, true)
	}
	return nil
}
