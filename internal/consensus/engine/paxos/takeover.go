package paxos

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// maxFetchTimeouts is how many election timeouts a leader waits for one reply
// from a node that is alive and has a value which it needs.
const maxFetchTimeouts = 256

// takeover is a new leader's work before it may propose values of its own.
//
// Promises name values and do not carry them, so phase 1 is quick on any link.
// The leader fetches those that it lacks once it is in office.
type takeover struct {
	findings
	inquiry    inquiry
	progressAt process.Time
}

func (p *Paxos) becomeLeader(now process.Time, found findings) {
	p.dropRole(now)
	decided := p.log.decided()
	p.leading = &leadership{
		State: leader.New[*peer](now, &p.cfg, decided), era: p.log.era, last: decided,
		takeover: &takeover{findings: found, progressAt: now},
	}
	p.trackMembers(now)
}

// pollTakeover proposes, for each open slot, the value that was reported with the
// highest ballot, which may have been chosen; or a no-op if there is none.
func (p *Paxos) pollTakeover(now process.Time) {
	l := p.leading
	for t := l.takeover; l.last < t.last; t.progressAt = now {
		switch found, reported := t.bySlot[l.last+1]; {
		case !reported:
			p.propose(now, Value{Kind: NoOp, Origin: p.promised}, nil)
		case p.log.holds(found.slot, found.origin):
			p.propose(now, p.log.at(found.slot).Value, nil)
		default:
			p.fetchReported(now, found)
			return
		}
	}
	if p.log.decided() == l.last {
		p.startChain(now)
	}
}

// fetchReported asks for a value, and for those after it that have to come from
// the same node. If that node fails, only a new phase 1 can do without it.
func (p *Paxos) fetchReported(now process.Time, first finding) {
	t := p.leading.takeover
	holder := p.leading.Peer(first.holder)
	if holder == nil || !holder.Alive(now) || now.Sub(t.progressAt) >= maxFetchTimeouts*p.cfg.ElectionTimeout {
		p.dropRole(now)
		return
	}
	if !t.inquiry.due(now, p.cfg, first.holder, first.slot) {
		return
	}
	last := first.slot
	for next := t.bySlot[last+1]; next.holder == first.holder && !p.log.holds(next.slot, next.origin); next = t.bySlot[last+1] {
		last++
	}
	p.send(first.holder, valueRequest{first: first.slot, last: last})
}

// takeReported proposes a fetched value, if it is the one that is wanted next.
func (p *Paxos) takeReported(e envelope, slot Slot, v Value, batch []byte) {
	l := p.leading
	if l == nil || l.takeover == nil || e.era != l.era || slot != l.last+1 || l.takeover.bySlot[slot].origin != v.Origin {
		return
	}
	l.takeover.progressAt = e.now
	p.propose(e.now, v, batch)
}

// startChain begins the ballot's chain. All earlier slots are decided, so the leader
// knows the log time and the membership that it goes on from.
func (p *Paxos) startChain(now process.Time) {
	l := p.leading
	l.takeover = nil
	p.clock.Observe(p.log.heardAt, p.log.time)
	p.clock.Resume(now)
	p.proposeNew(now, Value{Kind: ChainStart}, nil)
	l.chainStart = l.last
	p.finishChange(now)
}

// established reports whether the start of the leader's chain is decided. No earlier ballot
// can then have had a value chosen that this leader does not know.
func (p *Paxos) established() bool {
	return p.leading.takeover == nil && p.log.decided() >= p.leading.chainStart
}
