package paxos

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// An inquiry paces the requests for values, so that a slow link is not filled
// with copies, and a failed peer is soon given up for another.
type inquiry struct {
	of                  engine.NodeID
	first               Slot
	askedAt, answeredAt process.Time // the latter starts as the first request's time
	wait                time.Duration
}

// due reports whether to ask a peer now, and if so notes that it was asked.
func (q *inquiry) due(now process.Time, cfg engine.Config, of engine.NodeID, first Slot) bool {
	switch {
	case first != q.first, of != q.of && now.Sub(q.answeredAt) >= 3*cfg.ElectionTimeout:
		*q = inquiry{of: of, first: first, askedAt: now, answeredAt: now, wait: cfg.HeartbeatInterval}
	case of != q.of || now.Sub(q.askedAt) < q.wait:
		return false
	default:
		q.askedAt, q.wait = now, min(2*q.wait, 8*cfg.ElectionTimeout)
	}
	return true
}

// learnFrom asks the sender of any message for the decisions that it has and this
// node lacks. A follower leaves that to its leader, unless a stop has ended that.
func (p *Paxos) learnFrom(e envelope) {
	first := p.log.decided() + 1
	if f := p.following; e.decided >= first && (f == nil || e.era > f.era) && p.lesson.due(e.now, p.cfg, e.from, first) {
		p.send(e.from, valueRequest{first: first, last: e.decided}) // this node's disk sets the pace
	}
}

// The header of a progress message is all that it has to say.
func (progress) handle(*Paxos, envelope) error { return nil }

// The write comes before the answer so that a disk which has hung, and cannot give
// up its batches, is found out.
func (m valueRequest) handle(p *Paxos, e envelope) error {
	if p.disk.Durable == p.out.LastWrite {
		p.saveState()
	}
	if m.first <= p.log.base {
		p.send(e.from, snapshotOffer{slot: p.snapshot})
	} else if r, batches := p.runFrom(m.first, func(slot Slot) bool { return slot <= m.last }); len(batches) > 0 {
		p.sendEager(e.from, values{r}, batches...)
	}
	return nil
}

func (m values) handle(p *Paxos, e envelope) error {
	for i, v := range m.values {
		switch slot := m.first + Slot(i); {
		case slot > e.decided:
			p.takeReported(e, slot, v, m.batches[i])
		case slot == p.log.decided()+1:
			p.learn(e.now, v, m.batches[i])
		}
	}
	if c := p.candidate; c != nil {
		c.prepareAt = e.now // the promises that it had to pass over may count now
	}
	p.choose(e.now)
	return nil
}

// learn decides the next slot with a value that is known to be chosen.
func (p *Paxos) learn(now process.Time, v Value, batch []byte) {
	slot := p.log.decided() + 1
	held := p.log.holds(slot, v.Origin)
	switch l := p.leading; {
	case l == nil, slot <= l.last && held:
	case slot > l.last && l.takeover != nil:
		l.last = slot
	default:
		p.dropRole(now) // a later ballot has been at work
	}
	if held {
		p.journal(Record{Kind: ChosenRecord, Slot: slot}, nil)
	} else {
		p.store(now, Record{Kind: LearntRecord, Slot: slot, Value: v}, batch)
	}
	p.decideNext(now)
}

// decideNext decides the next slot with the value that is held for it.
func (p *Paxos) decideNext(now process.Time) {
	switch stopped := p.log.decide(); {
	case stopped:
		p.endEra(now)
	case p.leading != nil && p.log.membership.Since == p.log.decided():
		p.leading.change = nil
		p.trackMembers(now)
	}
}
