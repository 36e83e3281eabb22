package replica

import (
	"github.com/synod/synod/internal/base/process"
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
		r.overdue.Remind(r.toLeader)
	}
	// A leader that has restarted with this member holds log time for the same reason.
	a := &r.applying
	skeptic.Awaiting(r.overdue.Since(byzantine.Progress{
		Applied: a.applied, Decided: r.status.Decided, Time: a.time, Wake: a.wake, Ticks: a.waiting && !r.horizon.holds(r.Now),
	}))
}

// broadcastOverdue sends this member's own oldest request to the voters, once it is overdue.
func (r *Replica) broadcastOverdue() {
	item, due := r.firstDue()
	if len(item) == 0 || !r.overdue.ShouldBroadcast(item, due) {
		return
	}
	urgent := r.isUrgentItem(item)
	for _, voter := range r.status.Membership.Voters {
		if voter.ID == r.identity.ID {
			r.overdue.Add(r.origin(), item, urgent)
		} else if voter.ID != r.status.Leader && voter.Name != r.identity.Name {
			r.send(voter.ID, forward{item: item, urgent: urgent})
		}
	}
}

// firstDue returns the request of this member's that is the first to be overdue, and when.
// A bundle is allowed time for those that were ahead of it in its queue.
func (r *Replica) firstDue() (item []byte, due process.Time) {
	s, wait := &r.proposals, r.cfg.ElectionTimeout/2
	if s.session == 0 {
		return s.opening, r.Now.Add(wait)
	}
	due = process.Never
	for _, q := range s.queues() {
		if len(q.sent) == 0 || q.sent[0].sends == 0 {
			continue
		}
		if b := q.sent[0]; b.sentAt.Add(wait+r.overdue.Allowance(b.inFlight)) < due {
			item, due = b.encoded, b.sentAt.Add(wait+r.overdue.Allowance(b.inFlight))
		}
	}
	return item, due
}
