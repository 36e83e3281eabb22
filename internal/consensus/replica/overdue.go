package replica

import (
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/engine"
)

// pollOverdue tells an engine that distrusts its leader how long this member has been kept waiting.
func (r *Replica) pollOverdue() {
	skeptic, ok := r.engine.(engine.Skeptic)
	if !ok {
		return
	}
	if r.status.Leader != 0 {
		r.broadcastOverdue()
		r.overdue.Remind(r.batching.toLeader)
	}
	// A leader that has restarted with this member holds log time for the same reason.
	a := &r.applied
	skeptic.Awaiting(r.overdue.Since(byzantine.Progress{
		Applied: a.Slot, Decided: r.status.Decided, Time: a.Time, Wake: a.Wake, Ticks: a.Waiting && !r.horizon.holds(),
	}))
}

// broadcastOverdue sends this member's own oldest request to the voters, once it is overdue.
func (r *Replica) broadcastOverdue() {
	item, due := r.proposals.firstDue(r.overdue.Allowance)
	if len(item) == 0 || !r.overdue.ShouldBroadcast(item, due) {
		return
	}
	urgent := r.batching.isUrgentItem(item)
	for _, voter := range r.status.Membership.Voters {
		if voter.ID == r.identity.ID {
			r.overdue.Add(r.origin(), item, urgent)
		} else if voter.ID != r.status.Leader && voter.Name != r.identity.Name {
			r.net.send(voter.ID, forward{item: item, urgent: urgent})
		}
	}
}

// takeSigned takes an item for the next batch, or else as one that is overdue.
func (r *Replica) takeSigned(encoded []byte, e envelope) {
	origin, err := r.signer.VetRequest(encoded)
	switch {
	case err != nil:
		r.suspects.Blame(e.name, engine.Forgery, "a bad request: "+err.Error())
	case r.leads():
		r.batching.toLeader(e.from, encoded)
	case origin.SameName(e.from):
		r.overdue.Add(origin, encoded, r.batching.isUrgentItem(encoded))
	}
}
