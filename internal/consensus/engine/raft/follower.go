package raft

import (
	"errors"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// follower is what a node knows only while it follows a leader.
type follower struct {
	leader  engine.NodeID
	heardAt process.Time
	// ack is to be sent at the next Poll, so that one reply serves a burst.
	ack *entryID
}

var errOutOfOrder = errors.New("raft: appended entries are out of order")

// fromLeader vets a message that only a leader sends, and reports whether to
// act on it.
func (r *Raft) fromLeader(e envelope) bool {
	if e.term < r.term {
		r.sendEager(e.from, staleTerm{})
		return false
	}
	r.observeTerm(e.now, e.term)
	if r.leading != nil {
		return false // a term has one leader, so no Raft node sent this
	}
	if r.following == nil {
		r.dropRole(e.now)
		r.following = &follower{leader: e.from}
	}
	r.following.heardAt, r.inTheWay = e.now, false
	r.election.Reset(e.now, &r.cfg)
	return true
}

// This is the receiver's side of AppendEntries (figure 2).
func (m appendRequest) handle(r *Raft, e envelope) error {
	if !m.wellOrdered(e.term) {
		return errOutOfOrder
	}
	switch {
	case !r.fromLeader(e):
	case m.contradictsCommitted(r):
		r.observeTerm(e.now, r.term+1)
	case m.prev.index < r.commit:
		r.acknowledge(r.commit)
	case !r.log.has(m.prev):
		hint := r.log.id(max(r.commit, r.log.lastNotAfter(m.prev)))
		r.sendEager(e.from, appendRefusal{prev: m.prev.index, hint: hint})
	default:
		last := r.accept(e.now, m)
		r.commit = max(r.commit, min(m.commit, last))
		r.acknowledge(last)
	}
	return nil
}

// contradictsCommitted reports whether the leader was elected with another entry than one that is
// committed here, which takes a voter that has forgotten a term, as after a rollback. That leader
// could never commit, so a new term makes way for one that can. Entries of the leader's own term
// do not count: there it is this node that has been left behind.
func (m appendRequest) contradictsCommitted(r *Raft) bool {
	committed := r.log.id(r.commit)
	for i, id := 0, m.prev; id.index <= committed.index && id.term < r.term; i++ {
		if id.term > committed.term || id.index > r.log.base.index && id.term != 0 && !r.log.has(id) {
			return true
		}
		if i == len(m.entries) {
			break
		}
		id = entryID{id.index + 1, m.entries[i].term}
	}
	return false
}

// wellOrdered checks what the log's searches rely on: that terms never fall,
// and that a membership knows its place.
func (m appendRequest) wellOrdered(term Term) bool {
	prev := m.prev
	for _, e := range m.entries {
		if e.term < prev.term || e.membership != nil && e.membership.Since != prev.index+1 {
			return false
		}
		prev = entryID{prev.index + 1, e.term}
	}
	return prev.term <= term
}

// accept stores the entries that are new, and returns the last one's index. It
// truncates only at a conflict, since a late duplicate must undo nothing.
func (r *Raft) accept(now process.Time, m appendRequest) Index {
	index := m.prev.index
	for i, head := range m.entries {
		index++
		if r.log.has(entryID{index, head.term}) {
			continue
		}
		if index <= r.log.lastIndex() {
			r.log.truncate(index)
		}
		r.appendEntry(head, m.batches[i])
		r.clock.Observe(now, head.time)
	}
	return index
}

func (r *Raft) acknowledge(i Index) {
	if f := r.following; f.ack == nil || f.ack.index < i {
		f.ack = new(r.log.id(i))
	}
}

// flushAck sends the pending acknowledgement, which waits for the disk.
func (r *Raft) flushAck() {
	if f := r.following; f.ack != nil {
		r.send(f.leader, appendAck{last: *f.ack})
		f.ack = nil
	}
}

func (m commitNotice) handle(r *Raft, e envelope) error {
	if r.fromLeader(e) && r.log.has(m.committed) {
		r.commit = max(r.commit, m.committed.index)
	}
	return nil
}

// The reply says only that this node has voted in no later term. That stays
// true through a crash, so it need not wait for the disk, and a disk that is
// only slow does not cost the leader its quorum.
func (m heartbeat) handle(r *Raft, e envelope) error {
	if !r.fromLeader(e) {
		return nil
	}
	switch {
	case m.commit.index <= r.commit:
	case r.log.has(m.commit):
		r.commit = m.commit.index
	case m.commit.term != 0 || m.commit.index > r.log.lastIndex():
		return engine.ErrRolledBack
	}
	r.sendEager(e.from, heartbeatReply{round: m.round, stalled: r.stalled(e.now), first: !r.replied})
	r.replied = true
	return nil
}
