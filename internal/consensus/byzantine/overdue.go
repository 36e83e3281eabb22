package byzantine

import (
	"bytes"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// Overdue is how members catch a leader that is alive, but leaves requests
// out, sits on them, or holds log time still.
//
// A node whose oldest request is overdue sends it to every voter. Each passes it
// to the leader, which then has no excuse, and tells its engine how long it has
// been waiting to see it decided.
type Overdue struct {
	Loop *loop.Loop
	// CarryBytes is how much of a request earns the leader four more election timeouts.
	// WindowBytes is the log that may be in flight to one peer.
	CarryBytes, WindowBytes int64

	own     request
	pending []*request // one for each origin, at most
	reports progressReport
	ticking ticking
	reader  apply.Reader
}

type request struct {
	origin engine.NodeID
	item   []byte
	since  process.Time
	retry  loop.Backoff
	// ahead is how much more log may be decided first, in large batches, without blame.
	ahead int64
}

// maxOverdue allows for every voter and observer.
const maxOverdue = 2 * engine.MaxMembers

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

// Progress is how far a member has come.
type Progress struct {
	Applied, Decided engine.Slot
	// Time is the applied log time. If Ticks is set, the machine waits for it to reach
	// Wake, and the leader has no reason to hold it.
	Time, Wake time.Duration
	Ticks      bool
}

// Allowance returns the time that is allowed for sending so many bytes.
func (o *Overdue) Allowance(bytes int64) time.Duration {
	return o.Loop.ElectionTimeout * time.Duration(4*bytes/o.CarryBytes)
}

// ShouldBroadcast reports whether this member's oldest request, which is overdue from due
// on, should now be sent to every voter.
func (o *Overdue) ShouldBroadcast(item []byte, due process.Time) bool {
	if len(o.own.item) == 0 || &o.own.item[0] != &item[0] {
		o.own = request{item: item, retry: loop.Backoff{Until: due}}
	}
	return o.Loop.Retry(&o.own.retry, int64(len(o.own.item)))
}

// Add keeps an origin's first overdue request until that is decided, even if the
// origin gives up on it. Otherwise impatient callers would never be heard.
func (o *Overdue) Add(origin engine.NodeID, item []byte, urgent bool) {
	if len(o.pending) == maxOverdue || slices.ContainsFunc(o.pending, func(r *request) bool { return r.origin == origin }) {
		return
	}
	r := &request{origin: origin, item: item, since: o.Loop.Now.Add(o.Allowance(int64(len(item)))), retry: loop.Backoff{Until: o.Loop.Now}}
	// An urgent item cannot overtake the log that is already on a slow link, and
	// deposing the leader for that would only delay it more.
	if urgent {
		r.ahead = o.WindowBytes
	}
	o.pending = append(o.pending, r)
}

// Remind passes the pending requests to the leader, each ever more rarely.
func (o *Overdue) Remind(toLeader func(origin engine.NodeID, item []byte)) {
	for _, r := range o.pending {
		if o.Loop.Retry(&r.retry, int64(len(r.item))) {
			toLeader(r.origin, r.item)
		}
	}
}

// Since returns from when the leader is to blame for a wait, or process.Never.
func (o *Overdue) Since(p Progress) process.Time {
	since := o.tickDue(p)
	for _, r := range o.pending {
		since = min(since, r.since)
	}
	if lag := o.applyLag(p); since != process.Never {
		since = since.Add(lag)
	}
	return since
}

// Decided drops the requests that a decided batch holds.
func (o *Overdue) Decided(batch []byte) {
	if len(o.pending) == 0 {
		return
	}
	for _, r := range o.pending {
		if size := int64(len(batch)); r.ahead > 0 && 2*size >= o.CarryBytes {
			r.since, r.ahead = max(r.since, o.Loop.Now), r.ahead-size
		}
	}
	items, _ := o.reader.ReadSigned(batch, MaxBatchItems) // honest voters have vetted it
	for _, item := range items {
		o.pending = slices.DeleteFunc(o.pending, func(r *request) bool { return bytes.Equal(r.item, item.Encoded) })
	}
}

// Restoring drops every pending request, since a snapshot may hold them.
func (o *Overdue) Restoring() { o.pending = nil }

// LeaderChanged makes every request due to be sent again.
func (o *Overdue) LeaderChanged() {
	o.own, o.ticking.due = request{}, 0
	for _, r := range o.pending {
		r.retry = loop.Backoff{Until: o.Loop.Now}
	}
}

func (o *Overdue) applyLag(p Progress) time.Duration {
	r, now := &o.reports, o.Loop.Now
	if p.Applied >= r.nextSlot {
		*r = progressReport{asOf: r.nextAt, nextAt: now, nextSlot: p.Decided}
	}
	if p.Applied >= p.Decided {
		r.asOf = now
	}
	return now.Sub(r.asOf)
}

// tickDue returns when log time must have moved, for a machine that waits. An
// honest leader stamps at least every tick, so in two it gains one.
func (o *Overdue) tickDue(p Progress) process.Time {
	t := &o.ticking
	if !p.Ticks {
		t.due = 0
		return process.Never
	}
	if t.due == 0 || p.Time >= min(p.Wake, t.from+engine.TickInterval) {
		*t = ticking{from: p.Time, due: o.Loop.Now.Add(2 * engine.TickInterval)}
	}
	return t.due
}
