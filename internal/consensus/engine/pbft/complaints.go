package pbft

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// maxDoublings bounds the growth of timeouts.
const maxDoublings = 6

// discontent is what a voter holds against the present view.
//
// A voter that complains goes on voting, and stops complaining when the cause is
// gone. One that was only cut off for a moment thus does no harm.
type discontent struct {
	// since is when the view began, or else when a quorum was first seen in it.
	since process.Time
	// awaiting is since when the primary has owed a decision.
	awaiting process.Time
	// failures counts the views that have timed out since the last calm: a stretch
	// in which nothing was overdue. One decision would show too little, as a cluster
	// that is overloaded makes some in every view, and gains nothing by the next.
	failures  int
	calmSince process.Time

	// debt grows while a decision is overdue, and shrinks more slowly while none
	// is. It catches a primary that acts just inside every timeout.
	debt     time.Duration
	debtAt   process.Time
	overdue  bool
	slowness int // of those views, the ones that ended in debt

	outraged  bool // the primary has sent something that no honest one does
	resigning bool // this node is the primary, and wants to stop
}

// A complaint is one with a good signature. It counts only while it is repeated.
type complaint struct {
	message.Complaint
	until process.Time
}

// Awaiting implements engine.Skeptic.
func (p *PBFT) Awaiting(since process.Time) { p.discontent.awaiting = since }

// silence is how long a node may go unheard before it is taken to be gone.
func (p *PBFT) silence() time.Duration { return 2 * p.cfg.ElectionTimeout }

// patience doubles with each view that times out, so that in the end one has the
// time that it needs (§4.5.2).
func (p *PBFT) patience() time.Duration {
	return p.silence() << min(max(p.discontent.failures-1, 0), maxDoublings)
}

func (p *PBFT) debtLimit() time.Duration { return 4 * p.silence() << p.discontent.slowness }

// hasGrievance reports whether this voter wants the view to end.
func (p *PBFT) hasGrievance() bool {
	d, primary := &p.discontent, p.primary()
	if d.resigning || d.outraged || primary.equivocated || !p.isPrimary() && p.isComplaining(primary) {
		return true
	}
	// Time counts only with a quorum in the view (§4.5.2). A minority would
	// otherwise climb through views by itself, doubling its timeouts.
	if !p.quorumIsInView() {
		d.since, d.overdue = p.now, false
		return false
	}
	if !p.isPrimary() && (!p.isPresent(primary) || !primary.status.Seated) {
		return p.now.Sub(d.since) >= p.cfg.HeartbeatInterval
	}
	if !p.active {
		return p.now.Sub(d.since) >= p.patience()
	}
	waited := p.waited()
	if d.account(p.now, waited > 2*p.cfg.HeartbeatInterval); p.now.Sub(max(d.calmSince, d.since)) >= 2*p.silence() {
		d.failures, d.slowness = 0, 0
	}
	return !p.isPrimary() && (waited >= p.patience() || d.debt >= p.debtLimit())
}

// waited returns how long the primary has been sitting on something. A node that
// is far behind cannot tell.
func (p *PBFT) waited() time.Duration {
	since := min(p.discontent.awaiting, p.applicationsDueAt())
	if since > p.now || p.isFarBehind() {
		return 0
	}
	return p.now.Sub(max(since, p.discontent.since))
}

func (d *discontent) account(now process.Time, overdue bool) {
	if passed := now.Sub(d.debtAt); d.overdue && overdue {
		d.debt += passed
	} else {
		d.debt = max(d.debt-passed/4, 0)
	}
	if d.debtAt, d.overdue = now, overdue; overdue {
		d.calmSince = now
	}
}

// resetDiscontent starts afresh with another primary. Only a timeout that came near
// to running out grows. A view whose primary died says nothing of the network.
func (p *PBFT) resetDiscontent() {
	old := p.discontent
	next := discontent{since: p.now, debtAt: p.now, awaiting: old.awaiting, failures: old.failures, slowness: old.slowness}
	waited := p.now.Sub(old.since)
	if p.active {
		waited = p.waited()
	}
	if 4*waited >= 3*p.patience() {
		next.failures++
	}
	if 2*old.debt >= p.debtLimit() {
		next.slowness = min(old.slowness+1, maxDoublings)
	}
	p.discontent = next
}

// pollComplaints complains, at once and then with each status.
func (p *PBFT) pollComplaints(beat bool) {
	if !p.seated || !p.hasGrievance() {
		return
	}
	own := &p.voters[p.self].complaint
	if !p.isComplaining(p.voters[p.self]) {
		own.View, beat = p.view, true
		own.Signature = p.sign(own.Statement())
	}
	if own.until = p.now.Add(p.cfg.ElectionTimeout); beat {
		p.announce(own.Complaint)
		p.countComplaints()
	}
}

func (p *PBFT) onComplaint(from *peer, m message.Complaint) {
	switch {
	case m.View != p.view:
	case m == from.complaint.Complaint && from.complaint.until != 0 || p.signedBy(from.place, m.Statement(), m.Signature):
		from.complaint = complaint{Complaint: m, until: p.now.Add(p.cfg.ElectionTimeout)}
		p.countComplaints()
	default:
		p.blame(from, engine.Forgery, "a complaint with a bad signature")
	}
}

// countComplaints ends the view if an honest voter wants that. Not even the
// primary's word is enough, or a traitor could end its views before they came.
func (p *PBFT) countComplaints() {
	grounds := message.Certificate{Statement: message.Complaint{View: p.view}.Statement()}
	for _, v := range p.voters {
		if !p.isComplaining(v) {
			continue
		}
		grounds.Votes = append(grounds.Votes, message.Vote{Voter: v.place, Signature: v.complaint.Signature})
		if len(grounds.Votes) == p.someHonest() {
			p.leaveView(grounds)
			return
		}
	}
}

func (p *PBFT) isComplaining(v *peer) bool {
	return v.complaint.View == p.view && p.now < v.complaint.until
}

func (p *PBFT) onGrounds(from *peer, m message.Grounds) {
	switch {
	case m.View < p.view || m.View.Era() != p.era():
	case p.certifies(m.Certificate, message.Complains, p.someHonest()):
		p.leaveView(m.Certificate)
	default:
		p.blame(from, engine.Forgery, "bad grounds for a view change")
	}
}
