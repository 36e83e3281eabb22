package replica

import (
	"bytes"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// appeals is how wary members catch a leader that is alive, but leaves requests
// out, sits on them, or holds log time still.
//
// A node whose oldest request is overdue sends it to every voter. Each passes it
// to the leader, which then has no excuse, and tells its engine how long it has
// been waiting to see it decided.
type appeals struct {
	own     appeal
	pending []*appeal // one for each origin, at most
	reports progressReport
	ticking ticking
}

type appeal struct {
	origin engine.NodeID
	item   []byte
	since  process.Time
	retry  loop.Backoff
	// ahead is how much more log may be decided first, in large batches, without blame.
	ahead int64
}

// maxAppeals allows for every voter and observer.
const maxAppeals = 2 * engine.MaxMembers

// progressReport tells how old this member's knowledge is: all that it had
// decided by asOf has been applied. Its own slowness is not the leader's fault.
type progressReport struct {
	asOf process.Time
	// The next such time, and the slot that was decided by then.
	nextAt   process.Time
	nextSlot engine.Slot
}

// ticking expects log time to gain a tick on from, by due.
type ticking struct {
	from time.Duration
	due  process.Time
}

// carrying returns the time that is allowed for sending so many bytes.
func (c *Config) carrying(bytes int64) time.Duration {
	return c.ElectionTimeout * time.Duration(4*bytes/max(c.Limits.BatchBytes, c.Limits.CarryBytes))
}

func (r *Replica) pollAppeals() {
	skeptic, ok := r.engine.(engine.Skeptic)
	if !ok {
		return
	}
	r.appealOldest()
	since := r.tickDue()
	for _, a := range r.appeals.pending {
		if since = min(since, a.since); r.view.Leader != 0 && r.isTimeFor(a) {
			r.toLeader(a.origin, a.item)
		}
	}
	if lag := r.applyLag(); since != process.Never {
		since = since.Add(lag)
	}
	skeptic.Awaiting(since)
}

func (r *Replica) isTimeFor(a *appeal) bool {
	due := r.Due(a.retry.Until)
	if due {
		r.BackOff(&a.retry, int64(len(a.item)))
		r.WakeAt(a.retry.Until)
	}
	return due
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
		if b := q.sent[0]; b.sentAt.Add(wait+r.cfg.carrying(b.inFlight)) < due {
			item, due = b.encoded, b.sentAt.Add(wait+r.cfg.carrying(b.inFlight))
		}
	}
	return item, due
}

// appealOldest appeals this member's own oldest request, once it is overdue.
func (r *Replica) appealOldest() {
	own := &r.appeals.own
	item, due := r.firstDue()
	if len(item) == 0 || r.view.Leader == 0 {
		return
	}
	if len(own.item) == 0 || &own.item[0] != &item[0] {
		*own = appeal{item: item, retry: loop.Backoff{Until: due}}
	}
	if !r.isTimeFor(own) {
		return
	}
	for _, voter := range r.view.Membership.Voters {
		if voter.ID == r.identity.ID {
			r.hearAppeal(r.origin(), item)
		} else if voter.ID != r.view.Leader && voter.Name != r.identity.Name {
			r.send(voter.ID, forward{item: item, urgent: r.isUrgentItem(item)})
		}
	}
}

// hearAppeal keeps an origin's first appeal until that is decided, even if the
// origin gives up on it. Otherwise impatient callers would never be heard.
func (r *Replica) hearAppeal(origin engine.NodeID, item []byte) {
	pending := &r.appeals.pending
	if len(*pending) < maxAppeals && !slices.ContainsFunc(*pending, func(a *appeal) bool { return a.origin == origin }) {
		a := &appeal{origin: origin, item: item, since: r.Now.Add(r.cfg.carrying(int64(len(item)))), retry: loop.Backoff{Until: r.Now}}
		// An urgent item cannot overtake the log that is already on a slow link, and
		// deposing the leader for that would only delay it more.
		if r.isUrgentItem(item) {
			a.ahead = r.cfg.Limits.WindowBytes
		}
		*pending = append(*pending, a)
	}
}

// settleAppeals drops those that a decided batch holds.
func (r *Replica) settleAppeals(batch []byte) {
	a := &r.appeals
	if len(a.pending) == 0 {
		return
	}
	for _, p := range a.pending {
		if size := int64(len(batch)); p.ahead > 0 && 2*size >= max(r.cfg.Limits.BatchBytes, r.cfg.Limits.CarryBytes) {
			p.since, p.ahead = max(p.since, r.Now), p.ahead-size
		}
	}
	items, _ := r.notary.reader.ReadSigned(batch, maxBatchItems) // honest voters have vetted it
	for _, item := range items {
		a.pending = slices.DeleteFunc(a.pending, func(p *appeal) bool { return bytes.Equal(p.item, item.Encoded) })
	}
}

// appealAgain follows a change of leader.
func (a *appeals) appealAgain(now process.Time) {
	a.own, a.ticking.due = appeal{}, 0
	for _, p := range a.pending {
		p.retry = loop.Backoff{Until: now}
	}
}

func (r *Replica) applyLag() time.Duration {
	p, applied := &r.appeals.reports, r.applying.applied
	if applied >= p.nextSlot {
		*p = progressReport{asOf: p.nextAt, nextAt: r.Now, nextSlot: r.view.Decided}
	}
	if applied >= r.view.Decided {
		p.asOf = r.Now
	}
	return r.Now.Sub(p.asOf)
}

// tickDue returns when log time must have moved, for a machine that waits. An
// honest leader stamps at least every tick, so in two it gains one, unless it
// has restarted with this member and holds log time for the same reason.
func (r *Replica) tickDue() process.Time {
	t, a := &r.appeals.ticking, &r.applying
	if !a.waiting || r.horizon.holds(r.Now) {
		t.due = 0
		return process.Never
	}
	if t.due == 0 || a.time >= min(a.wake, t.from+engine.TickInterval) {
		*t = ticking{from: a.time, due: r.Now.Add(2 * engine.TickInterval)}
	}
	return t.due
}
