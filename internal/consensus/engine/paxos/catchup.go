package paxos

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// The replica fetches the bytes. An offer is repeated for as long as the need lasts.
func (m snapshotOffer) handle(p *Paxos, e envelope) error {
	switch f := p.following; {
	case f != nil && f.leader != e.from:
	case m.slot > p.log.decided():
		p.out.Fetch = e.from
		if p.lesson.of == e.from {
			p.lesson.answeredAt, p.lesson.wait = e.now, p.cfg.HeartbeatInterval
		}
	case f != nil:
		f.replyDue = true
	}
	return nil
}

// SnapshotWithheld implements engine.GapVoter. The peer keeps asking, which makes up
// for any accept or reply that is lost.
func (p *Paxos) SnapshotWithheld(from engine.NodeID) {
	if p.leading == nil || !p.votes(from) {
		return
	}
	if q := p.leading.Peer(from); q != nil {
		q.refused, q.canvassed = true, 0
	}
}

// canvass sends the open slots, a packet at a time, to a voter that cannot catch up.
// There may be no quorum without it, and only a decision can end the refusal.
func (p *Paxos) canvass(q *peer) {
	if !q.refused || !q.has(q.canvassed) {
		return
	}
	first, last := p.log.decided()+1, p.leading.last
	for first <= last && q.has(first) {
		first++
	}
	if first <= last {
		r, batches := p.runFrom(first, func(slot Slot) bool { return slot <= last && !q.has(slot) })
		q.canvassed = r.last()
		p.sendEager(q.ID, accept{run: r, pass: q.pass}, batches...)
	}
}

// Snapshotted implements engine.Engine.
func (p *Paxos) Snapshotted(now process.Time, snapshot engine.SnapshotMeta) {
	previous := p.snapshot
	if snapshot.Slot <= previous {
		return
	}
	p.snapshot = snapshot.Slot
	if snapshot.Slot <= p.log.decided() {
		p.log.release(max(p.log.base, p.releasePoint(now, previous)))
	} else {
		p.log.skipTo(now, snapshot)
		if f := p.following; f != nil && f.era >= p.log.era {
			f.replyDue = true
		} else {
			p.dropRole(now) // a leader cannot tell whether its own values were chosen
		}
	}

	// The promise is written again, as its record may be released. Slots are
	// written in any order, so any of them may have the oldest record.
	p.out.Release = p.saveState()
	for _, e := range slices.Concat(p.log.settled, p.log.open) {
		p.out.Release = min(p.out.Release, e.write)
	}
}

// releasePoint returns the slot up to which the log may go.
func (p *Paxos) releasePoint(now process.Time, previous Slot) Slot {
	point := p.log.lastWithin(p.log.endOf(p.snapshot) - p.cfg.RetainBytes)
	if p.leading != nil {
		point = p.leading.ReleasePoint(now, point, previous)
	}
	return point
}
