package raft

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

// Barrier implements engine.Engine, by rounds of heartbeats (thesis §6.4).
func (r *Raft) Barrier(_ process.Time, id uint64) {
	switch {
	case r.leading != nil:
		r.leading.Reads.Add(r.cfg.Self, id)
	case r.following != nil:
		r.sendEager(r.following.leader, readRequest{id: id})
	}
}

func (m readRequest) handle(r *Raft, e envelope) error {
	if r.fromPeer(e) != nil {
		r.leading.Reads.Add(e.from, m.id)
	}
	return nil
}

// answerReads answers the questions whose round is confirmed. A new leader's
// commit index may trail an acknowledged write, so it answers none until it has
// committed in its own term.
func (r *Raft) answerReads() {
	q := &r.leading.Reads
	if len(q.Waiting) == 0 || !r.committedInTerm() {
		return
	}
	q.Answer(&r.cfg, quorumValue(r.log.membership(), r.leading.RoundOf), r.commit, func(w leader.Question) {
		r.sendEager(w.From, readReply{id: w.ID, commit: r.commit})
	})
}

// An answer was confirmed after its question was asked, so it holds whatever
// has happened to its sender since.
func (m readReply) handle(r *Raft, _ envelope) error {
	r.out.Barriers = append(r.out.Barriers, engine.Barrier{ID: m.id, Slot: m.commit})
	return nil
}
