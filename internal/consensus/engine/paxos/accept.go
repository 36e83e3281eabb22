package paxos

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// maxRunBytes bounds the values in one message, unless its only one is larger.
const maxRunBytes = 1 << 20

// maxFalseStarts is how often a peer may start, and get nowhere, before the leader
// stops counting on it.
const maxFalseStarts = 4

// peer is the leader's knowledge of one other member.
//
// The leader streams accepts without waiting for replies. If a reply shows a gap,
// it starts another pass from there, and leaves out what the peer has.
type peer struct {
	id engine.NodeID
	// The peer has decided the slots up to decided. In this ballot it has durably
	// accepted those from there up to through, and those in beyond.
	decided, through Slot
	beyond           []span

	pass uint64
	sent Slot // the last slot of this pass so far
	// windowBase is where the slots in flight begin. It is through, except that a
	// new leader streams on the guess that the peer has all that is decided.
	windowBase  Slot
	toldDecided Slot

	heardAt  process.Time // last message, or when the leader began to listen
	answered bool         // there has been a message in this ballot
	stalled  bool         // it last said that its disk has hung
	nudgeAt  process.Time // when to suspect that an accept or its reply is lost
	round    uint64       // the newest read round that it has confirmed
	// falseStarts is how often it has started while the leader was waiting for it,
	// since it last made progress.
	falseStarts int
}

// cannotWrite reports whether the peer's disk has hung, or keeps failing and has it
// restarted each time. It may answer heartbeats all the same.
func (q *peer) cannotWrite() bool { return q.stalled || q.falseStarts >= maxFalseStarts }

func (q *peer) has(slot Slot) bool {
	return slot <= q.through || slices.ContainsFunc(q.beyond, func(s span) bool { return s.first <= slot && slot <= s.last })
}

// hasAccepted reports whether the peer has voted for the leader's value. What it
// has decided is no vote, as a later ballot may have chosen something else.
func (q *peer) hasAccepted(slot Slot) bool { return slot > q.decided && q.has(slot) }

// replicate streams to q whatever its window has room for.
func (p *Paxos) replicate(q *peer) {
	if q.sent < p.log.base {
		return // it needs a snapshot
	}
	last := p.leading.last
	for q.sent < last && p.log.size(q.windowBase, q.sent) < p.cfg.WindowBytes {
		if q.has(q.sent + 1) {
			q.sent++
			continue
		}
		r, batches := p.runFrom(q.sent+1, func(slot Slot) bool { return slot <= last && !q.has(slot) })
		q.sent = r.last()
		q.toldDecided = min(p.log.decided(), q.sent)
		p.sendEager(q.id, accept{run: r, pass: q.pass}, batches...) // the leader's own copy need not be durable
	}
	if decided := min(p.log.decided(), q.sent); decided > q.toldDecided {
		q.toldDecided = decided
		p.sendEager(q.id, chosen{})
	}
}

// runFrom gathers for one message the values of consecutive slots.
func (p *Paxos) runFrom(first Slot, wanted func(Slot) bool) (r run, batches []engine.WriteSeq) {
	r.first = first
	room := min(maxRunBytes, p.cfg.WindowBytes)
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
	if q.through >= p.leading.last || now < q.nudgeAt {
		return
	}
	q.nudgeAt = now.Add(p.cfg.HeartbeatInterval)
	if q.sent < p.log.base {
		p.sendEager(q.id, snapshotOffer{slot: p.snapshot})
	} else {
		p.sendEager(q.id, accept{run: run{first: q.sent + 1}, pass: q.pass})
	}
}

func (m accepted) handle(p *Paxos, e envelope) error {
	q := p.fromPeer(e)
	if q == nil || m.through < q.through {
		return nil
	}
	if m.through > q.through {
		q.nudgeAt, q.falseStarts = e.now.Add(p.cfg.HeartbeatInterval), 0
	}
	q.decided, q.through, q.beyond = max(q.decided, e.decided), m.through, m.beyond
	held := min(q.through, p.leading.last)
	q.sent, q.windowBase = max(q.sent, held), max(q.windowBase, held)
	if m.pass == q.pass && m.seen > m.through {
		q.pass, q.sent, q.windowBase = q.pass+1, held, held
	}
	p.choose(e.now)
	return nil
}
