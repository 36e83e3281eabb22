package raft

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// peer is the leader's knowledge of one other member (§5.3).
//
// The leader either probes, with empty appends, for the place where the two
// logs meet; or it streams entries from there, without waiting for replies.
type peer struct {
	leader.Peer
	next    Index // the next entry to send
	probing bool
	// windowBase is where the entries in flight begin. It is Match, except
	// that a new leader streams on the guess that the peer has its whole log.
	windowBase Index
	toldCommit Index
}

// needsSnapshot reports whether entries that p lacks have been released.
func (r *Raft) needsSnapshot(p *peer) bool { return p.next <= r.log.base.index }

// replicate streams to p whatever its window has room for.
func (r *Raft) replicate(p *peer) {
	if p.probing || r.needsSnapshot(p) {
		return
	}
	for p.next <= r.log.lastIndex() && r.log.size(p.windowBase, p.next-1) < r.cfg.WindowBytes {
		limit := r.log.endOf(p.next-1) + r.cfg.PacketBytes
		r.sendEntries(p, max(p.next, r.log.lastWhere(func(e *entry) bool { return e.end <= limit })))
	}
	if min(r.commit, p.next-1) > p.toldCommit {
		p.toldCommit = min(r.commit, p.next-1)
		r.sendEager(p.ID, commitNotice{r.log.id(p.toldCommit)})
	}
}

// sendEntries sends p the entries from p.next through last, which may be none.
// They may leave before the leader's own copy is durable (thesis §10.2.1).
func (r *Raft) sendEntries(p *peer, last Index) {
	m := appendRequest{prev: r.log.id(p.next - 1), commit: r.commit}
	var batches []engine.WriteSeq
	for ; p.next <= last; p.next++ {
		e := r.log.at(p.next)
		m.entries = append(m.entries, e.entryHead)
		batches = append(batches, e.write)
	}
	p.toldCommit = min(r.commit, last)
	r.sendEager(p.ID, m, batches...)
}

// probe asks p whether it has everything before p.next.
func (r *Raft) probe(now process.Time, p *peer) {
	p.DelayNudge(now)
	if r.needsSnapshot(p) {
		r.sendEager(p.ID, snapshotOffer{r.snapshot})
		return
	}
	r.sendEntries(p, p.next-1)
}

// nudge recovers from lost messages. It probes a peer that is alive and behind
// but has made no progress lately; the reply says where to go on from.
func (r *Raft) nudge(now process.Time, p *peer) {
	if p.NudgeDue(now, r.log.lastIndex()) {
		r.probe(now, p)
	}
}

func (m appendAck) handle(r *Raft, e envelope) error {
	p := r.fromPeer(e)
	if p == nil || !r.log.has(m.last) || m.last.index < p.Match {
		return nil
	}
	p.Acknowledged(e.now, m.last.index)
	if p.probing || p.next <= p.Match {
		p.probing, p.next, p.windowBase = false, p.Match+1, p.Match
	}
	p.windowBase = max(p.windowBase, p.Match)
	r.advanceCommit(e.now)
	return nil
}

// A refusal lets the leader skip a whole run of conflicting terms at once.
func (m appendRefusal) handle(r *Raft, e envelope) error {
	p := r.fromPeer(e)
	if p == nil || m.prev <= p.Match || m.prev >= p.next || p.probing && m.prev != p.next-1 {
		return nil // it answers an append that has been superseded
	}
	p.probing = true
	p.next = max(p.Match, min(r.log.lastNotAfter(m.hint), m.prev-1)) + 1
	r.probe(e.now, p)
	return nil
}
