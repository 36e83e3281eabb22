package pbft

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// The retransmitter makes up for lost messages. Nothing is acknowledged. Each node
// tells the voters where it stands, once a heartbeat, and they send again what it
// seems to lack. This follows the status messages of Castro's thesis (§5.2).
type retransmitter struct {
	common
	messages    *messageLog
	journal     *journal
	snapshots   *snapshots
	checkpoints *checkpoints
	agreement   *agreement
	viewChange  *viewChange

	backoffs [MaxVoters]backoff
}

// A backoff is how long a voter has to make progress before it is sent what it lacks.
//
// That may be lost, or only queued on a slow link, where a copy would make matters
// worse. So nothing is sent again while the voter makes progress, and the wait is
// learnt from how long each step takes it.
type backoff struct {
	since process.Time
	wait  time.Duration
}

func (r *retransmitter) status() message.Status {
	m := message.Status{
		View: r.view.number, Voting: r.replicas.voting, Active: r.replicas.voting && r.view.active,
		Released: r.log.released(), Decided: r.log.tip.Slot, Stable: r.messages.stable.Slot, Snapshot: r.snapshots.newest,
	}
	for _, s := range r.messages.assigned(m.View, 0) {
		m.Assigned |= 1 << (s.number - m.Stable - 1)
	}
	return m
}

func (r *retransmitter) onStatus(from *peer, m message.Status) {
	if from.votes {
		r.noteProgress(from, m)
	}
	from.status, from.heard, from.heardAt = m, true, r.now
	if r.now < from.answerAt {
		return
	}
	from.answerAt = r.now.Add(r.heartbeat / 2)

	if !from.votes {
		r.replicas.tell(from, r.status())
	}
	if m.View < r.view.number && m.View.Era() == r.view.era() {
		r.replicas.tell(from, message.Grounds{Certificate: r.view.grounds})
	}
	if from.votes && m.Voting && r.replicas.voting && !r.journal.overwhelmed() {
		r.checkpoints.resend(from)
		if b := r.backoffs[from.place]; r.now.Sub(b.since) >= b.wait {
			r.backOff(from, 2*b.wait)
			r.resendInView(from)
		}
	}
}

func (r *retransmitter) resendInView(to *peer) {
	switch m, view := to.status, r.view; {
	case m.View != view.number:
	case view.active && m.Active:
		r.agreement.resend(to)
	case !view.active && !m.Active && to == view.primary():
		r.viewChange.submit()
	case view.active && view.isPrimary() && view.newView != nil:
		r.replicas.send(to, *view.newView)
	}
}

func (r *retransmitter) noteProgress(v *peer, m message.Status) {
	old, b := v.status, r.backoffs[v.place]
	switch {
	case r.view.active && m.Active && m.View == r.view.number && len(r.messages.assigned(m.View, m.Decided)) == 0:
		r.backOff(v, 0) // it lacks nothing
	case m.View != old.View || m.Active != old.Active || m.Decided != old.Decided || m.Assigned != old.Assigned:
		r.backOff(v, 2*min(r.now.Sub(b.since), b.wait))
	}
}

func (r *retransmitter) backOff(v *peer, wait time.Duration) {
	r.backoffs[v.place] = backoff{r.now, min(max(wait, 2*r.heartbeat), r.heartbeat<<maxDoublings)}
}
