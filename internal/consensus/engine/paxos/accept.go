package paxos

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// peer is the leader's knowledge of one other member.
//
// The leader streams accepts without waiting for replies. If a reply shows a gap,
// it starts another pass from there, and leaves out what the peer has.
type peer struct {
	leader.Peer
	// The peer has decided the slots up to decided. In this ballot it has durably
	// accepted those from there up to Match, and those in beyond.
	decided Slot
	beyond  []span

	pass uint64
	sent Slot // the last slot of this pass so far
	// windowBase is where the slots in flight begin. It is Match, except that a
	// new leader streams on the guess that the peer has all that is decided.
	windowBase  Slot
	toldDecided Slot

	// refused says that it needs a snapshot and is given none. canvassed is the last
	// slot that it has been asked to vote on since, or zero.
	refused   bool
	canvassed Slot
}

func (q *peer) has(slot Slot) bool {
	return slot <= q.Match || slices.ContainsFunc(q.beyond, func(s span) bool { return s.first <= slot && slot <= s.last })
}

// hasAccepted reports whether the peer has voted for the leader's value. What it
// has decided is no vote, as a later ballot may have chosen something else.
func (q *peer) hasAccepted(slot Slot) bool { return slot > q.decided && q.has(slot) }

// replicate streams to q whatever its window has room for.
func (p *Paxos) replicate(q *peer) {
	if q.sent < p.log.base {
		p.canvass(q) // it needs a snapshot
		return
	}
	q.refused = false
	last := p.leading.last
	for q.sent < last && p.log.size(q.windowBase, q.sent) < p.cfg.WindowBytes {
		if q.has(q.sent + 1) {
			q.sent++
			continue
		}
		r, batches := p.runFrom(q.sent+1, func(slot Slot) bool { return slot <= last && !q.has(slot) })
		q.sent = r.last()
		q.toldDecided = min(p.log.decided(), q.sent)
		p.sendEager(q.ID, accept{run: r, pass: q.pass}, batches...) // the leader's own copy need not be durable
	}
	if decided := min(p.log.decided(), q.sent); decided > q.toldDecided {
		q.toldDecided = decided
		p.sendEager(q.ID, chosen{})
	}
}

// runFrom gathers for one message the values of consecutive slots.
func (p *Paxos) runFrom(first Slot, wanted func(Slot) bool) (r run, batches []engine.WriteSeq) {
	r.first = first
	room := p.cfg.PacketBytes
	for e := p.log.at(first); e != nil && wanted(e.slot); e = p.log.at(e.slot + 1) {
		if room -= e.size; room < 0 && len(batches) > 0 {
			break
		}
		r.values, batches = append(r.values, e.Value), append(batches, e.write)
	}
	return r, batches
}

// nudge recovers from lost messages. A peer that is alive and behind, but has made
// no progress lately, is sent an empty accept. That follows the others on the
// link, so its reply shows a gap only if one of them is really lost.
func (p *Paxos) nudge(now process.Time, q *peer) {
	if !q.NudgeDue(now, p.leading.last) {
		return
	}
	q.DelayNudge(now)
	if q.sent < p.log.base {
		p.sendEager(q.ID, snapshotOffer{slot: p.snapshot})
	} else {
		p.sendEager(q.ID, accept{run: run{first: q.sent + 1}, pass: q.pass})
	}
}

func (m accepted) handle(p *Paxos, e envelope) error {
	q := p.fromPeer(e)
	if q == nil || m.through < q.Match {
		return nil
	}
	q.Acknowledged(e.now, m.through)
	q.decided, q.beyond = max(q.decided, e.decided), m.beyond
	held := min(q.Match, p.leading.last)
	q.sent, q.windowBase = max(q.sent, held), max(q.windowBase, held)
	if m.pass == q.pass && m.seen > m.through {
		q.pass, q.sent, q.windowBase = q.pass+1, held, held
	}
	p.choose(e.now)
	return nil
}
