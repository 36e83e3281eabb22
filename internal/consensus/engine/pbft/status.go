package pbft

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// Nothing is acknowledged. Each node tells the voters where it stands, once a
// heartbeat, and they send again what it seems to lack. This follows the status
// messages of Castro's thesis (§5.2).

func (p *PBFT) status() message.Status {
	m := message.Status{
		View: p.view, Seated: p.seated, Active: p.seated && p.active,
		Released: p.log.released(), Decided: p.log.tip.Slot, Stable: p.stable.Slot, Snapshot: p.snapshotID(),
	}
	for _, s := range p.open() {
		if s.assignedIn(p.view) {
			m.Assigned |= 1 << (s.number - m.Stable - 1)
		}
	}
	return m
}

func (p *PBFT) onStatus(from *peer, m message.Status) {
	p.noteProgress(from, m)
	from.status, from.heard, from.heardAt = m, true, p.now
	if p.now < from.answerAt {
		return
	}
	from.answerAt = p.now.Add(p.cfg.HeartbeatInterval / 2)

	if !from.votes {
		p.tell(from, p.status())
	}
	if m.View < p.view && m.View.Era() == p.era() {
		p.tell(from, message.Grounds{Certificate: p.grounds})
	}
	if from.votes && m.Seated && p.seated && !p.disk.overwhelmed(p.cfg) {
		p.resendCheckpoints(from)
		if p.mayResend(from) {
			p.resendInView(from)
		}
	}
}

func (p *PBFT) resendInView(to *peer) {
	switch m := to.status; {
	case m.View != p.view:
	case p.active && m.Active:
		p.resendVotes(to)
	case !p.active && !m.Active && to == p.primary():
		p.submitViewChange()
	case p.active && p.isPrimary() && p.newView != nil:
		p.out.Send(to.id, message.Encode(*p.newView))
	}
}

// resendVotes repeats this node's part in each slot that is taking long.
func (p *PBFT) resendVotes(to *peer) {
	var missing []*slot
	for _, s := range p.open().above(to.status.Decided) {
		if !s.assignedIn(p.view) || p.now.Sub(s.assignedAt) < 2*p.cfg.HeartbeatInterval {
			continue
		}
		if !p.isPrimary() || s.number < p.firstFree {
			p.out.Send(to.id, message.Encode(p.prepareOf(s)))
		} else if bit := s.number - to.status.Stable - 1; bit < message.Window && to.status.Assigned>>bit&1 == 0 {
			missing = append(missing, s)
		}
		if s.preparedInView(p.view) {
			p.out.Send(to.id, message.Encode(p.commitOf(s)))
		}
	}
	p.resendPrePrepares(to, missing)
}

func (p *PBFT) resendPrePrepares(to *peer, slots []*slot) {
	for _, s := range slots {
		if b, _ := s.batch(s.entry.Batch); p.spend(to, b.size) {
			m := message.PrePrepare{View: p.view, Slot: s.number, Entry: s.entry, Signature: s.prePrepare}
			p.out.Send(to.id, message.Encode(m), b.write)
		}
	}
}

// What a peer lacks may be lost, or only queued on a slow link, where a copy would
// make matters worse. So nothing is sent again while the peer makes progress, and
// the wait is learnt from how long each step takes it.

func (p *PBFT) noteProgress(v *peer, m message.Status) {
	old, waiting := v.status, p.open().above(m.Decided)
	switch {
	case p.active && m.Active && m.View == p.view && !slices.ContainsFunc(waiting, func(s *slot) bool { return s.assignedIn(p.view) }):
		p.waitToResend(v, 0) // it lacks nothing
	case m.View != old.View || m.Active != old.Active || m.Decided != old.Decided || m.Assigned != old.Assigned:
		p.waitToResend(v, 2*min(p.now.Sub(v.waitingSince), v.wait))
	}
}

func (p *PBFT) mayResend(to *peer) bool {
	due := p.now.Sub(to.waitingSince) >= to.wait
	if due {
		p.waitToResend(to, 2*to.wait)
	}
	return due
}

func (p *PBFT) waitToResend(to *peer, wait time.Duration) {
	beat := p.cfg.HeartbeatInterval
	to.waitingSince, to.wait = p.now, min(max(wait, 2*beat), beat<<maxDoublings)
}

// quorumIsInView reports whether a quorum, with this voter, has come this far.
func (p *PBFT) quorumIsInView() bool {
	return 1+p.count(func(s *message.Status) bool { return s.Seated && s.View >= p.view }) >= p.quorum()
}

// viewIsWorking reports whether a quorum is in the view, and f+1 have begun it.
// To ask more would give the primary a say: it could keep f backups out, too few
// to end the view, and then deny having begun, so that nobody sent it a request.
func (p *PBFT) viewIsWorking() bool {
	present := p.count(func(s *message.Status) bool { return s.Seated && s.View == p.view })
	active := p.count(func(s *message.Status) bool { return s.Active && s.View == p.view })
	if p.seated {
		if present++; p.active {
			active++
		}
	}
	return present >= p.quorum() && active >= p.someHonest()
}

// isFarBehind reports whether an honest voter is more than a pipeline ahead.
func (p *PBFT) isFarBehind() bool {
	return p.count(func(s *message.Status) bool { return s.Decided > p.log.tip.Slot+longPipeline }) >= p.someHonest()
}
