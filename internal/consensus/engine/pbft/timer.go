package pbft

import (
	"time"

	"github.com/synod/synod/internal/base/process"
)

// maxDoublings bounds the growth of timeouts.
const maxDoublings = 6

// The viewTimer says when a voter wants the present view to end (§4.4, §4.5.2).
type viewTimer struct {
	common
	readmissionDue func() process.Time

	// awaiting is since when the primary has owed a decision.
	awaiting process.Time
	// failures counts the views that have timed out since the last calm: a stretch
	// in which nothing was overdue. One decision would show too little, as a cluster
	// that is overloaded makes some in every view, and gains nothing by the next.
	failures int
	slowness int // of those views, the ones that ended in debt
	suspicion
}

// suspicion is what a voter holds against one primary.
type suspicion struct {
	// since is when the view began, or else when a quorum was first seen in it.
	since     process.Time
	calmSince process.Time

	// debt grows while a decision is overdue, and shrinks more slowly while none
	// is. It catches a primary that acts just inside every timeout.
	debt    time.Duration
	debtAt  process.Time
	overdue bool

	primaryLied bool // it has sent something that no honest one does
	resigning   bool // this node is the primary, and wants to stop
}

// timeout doubles with each view that times out, so that in the end one has the
// time that it needs (§4.5.2).
func (t *viewTimer) timeout() time.Duration {
	return t.silence() << min(max(t.failures-1, 0), maxDoublings)
}

func (t *viewTimer) debtLimit() time.Duration { return 4 * t.silence() << t.slowness }

// expired reports whether this voter wants the view to end.
func (t *viewTimer) expired() bool {
	primary, isBackup := t.view.primary(), !t.view.isPrimary()
	if t.resigning || t.primaryLied || primary.equivocated {
		return true
	}
	// Time counts only with a quorum in the view (§4.5.2). A minority would
	// otherwise climb through views by itself, doubling its timeouts.
	if !t.view.hasQuorum() {
		t.since, t.overdue = t.now, false
		return false
	}
	if isBackup && (!t.replicas.isPresent(primary) || !primary.status.Voting) {
		return t.now.Sub(t.since) >= t.heartbeat
	}
	waited := t.waited()
	if !t.view.active {
		return waited >= t.timeout()
	}
	if t.account(t.now, waited > 2*t.heartbeat); t.now.Sub(max(t.calmSince, t.since)) >= 2*t.silence() {
		t.failures, t.slowness = 0, 0
	}
	return isBackup && (waited >= t.timeout() || t.debt >= t.debtLimit())
}

// waited returns how long the primary has been sitting on the new view, or after that
// on a decision. Of the latter, a node that is far behind cannot tell.
func (t *viewTimer) waited() time.Duration {
	if !t.view.active {
		return t.now.Sub(t.since)
	}
	since := min(t.awaiting, t.readmissionDue())
	if since > t.now || t.replicas.farAheadOf(t.log.tip.Slot) {
		return 0
	}
	return t.now.Sub(max(since, t.since))
}

func (s *suspicion) account(now process.Time, overdue bool) {
	if passed := now.Sub(s.debtAt); s.overdue && overdue {
		s.debt += passed
	} else {
		s.debt = max(s.debt-passed/4, 0)
	}
	if s.debtAt, s.overdue = now, overdue; overdue {
		s.calmSince = now
	}
}

// restart starts afresh with another primary. Only a timeout that came near
// to running out grows. A view whose primary died says nothing of the network.
func (t *viewTimer) restart() {
	if 4*t.waited() >= 3*t.timeout() {
		t.failures++
	}
	if 2*t.debt >= t.debtLimit() {
		t.slowness = min(t.slowness+1, maxDoublings)
	}
	t.suspicion = suspicion{since: t.now, debtAt: t.now}
}
