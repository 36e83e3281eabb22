package paxos

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// Barrier implements engine.Engine.
func (p *Paxos) Barrier(_ process.Time, id uint64) {
	switch {
	case p.leading != nil:
		p.leading.Reads.Add(p.cfg.Self, id)
	case p.following != nil:
		p.sendEager(p.following.leader, readRequest{id: id})
	}
}

func (m readRequest) handle(p *Paxos, e envelope) error {
	if p.fromPeer(e) != nil {
		p.leading.Reads.Add(e.from, m.id)
	}
	return nil
}

// answerReads answers the questions whose round is confirmed. Until a leader is
// established, an acknowledged write may lie in a slot that is open to it.
func (p *Paxos) answerReads() {
	if q := &p.leading.Reads; len(q.Waiting) > 0 && p.established() {
		q.Answer(&p.cfg, engine.MajorityValue(p.log.membership.Voters, p.leading.RoundOf), p.log.decided(), func(w leader.Question) {
			p.sendEager(w.From, readReply{id: w.ID})
		})
	}
}

// An answer was confirmed after its question was asked, so it holds whatever has
// happened to its sender since.
func (m readReply) handle(p *Paxos, e envelope) error {
	p.out.Barriers = append(p.out.Barriers, engine.Barrier{ID: m.id, Slot: e.decided})
	return nil
}
