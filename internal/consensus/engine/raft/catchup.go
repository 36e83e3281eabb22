package raft

import (
	"encoding/binary"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// The EngineState of a position is its entry's term.
func engineStateOf(term Term) (state [32]byte) {
	binary.LittleEndian.PutUint64(state[:], uint64(term))
	return state
}

func lastCovered(snapshot engine.SnapshotMeta) entryID {
	return entryID{snapshot.Slot, Term(binary.LittleEndian.Uint64(snapshot.EngineState[:]))}
}

// An offer stands for InstallSnapshot (§7). The replica fetches the bytes, and
// the leader repeats the offer until the follower can acknowledge it.
func (m snapshotOffer) handle(r *Raft, e envelope) error {
	switch {
	case !r.fromLeader(e):
	case m.last.index <= r.commit:
		r.acknowledge(r.commit)
	case r.log.has(m.last):
		r.commit = m.last.index
		r.acknowledge(r.commit)
	default:
		r.out.Fetch = e.from
	}
	return nil
}

// Snapshotted implements engine.Engine.
func (r *Raft) Snapshotted(now process.Time, snapshot engine.SnapshotMeta) {
	if snapshot.Slot <= r.snapshot.index {
		return
	}
	previous := r.snapshot.index
	if replaced := r.adopt(now, snapshot); replaced && r.following != nil {
		r.acknowledge(r.commit)
	}
	r.log.release(max(r.log.base.index, r.releasePoint(now, previous)))

	// The term and vote are written again, as their record may be released.
	r.out.Release = r.saveState()
	if len(r.log.entries) > 0 {
		r.out.Release = r.log.entries[0].write
	}
}

// adopt makes the log agree with a snapshot. A log that lacks the snapshot's
// last entry is either covered by it or conflicts with it, and is replaced
// whole (figure 13). A crash before that is durable leads here again.
func (r *Raft) adopt(now process.Time, snapshot engine.SnapshotMeta) (replaced bool) {
	last := lastCovered(snapshot)
	r.observeTerm(now, last.term)
	if replaced = !r.log.has(last); replaced {
		if r.following == nil {
			r.dropRole(now) // a campaign or an office rested on the old log
		}
		r.resetLog(last)
		r.commit = last.index
		r.clock.Observe(now, snapshot.Time)
	}
	r.snapshot = last
	r.commit = max(r.commit, last.index)
	r.log.rebase(last.index, snapshot.Membership)
	return replaced
}

// releasePoint returns the index up to which the log may go.
func (r *Raft) releasePoint(now process.Time, previous Index) Index {
	limit := r.log.endOf(r.snapshot.index) - r.cfg.RetainBytes
	point := r.log.lastWhere(func(e *entry) bool { return e.end <= limit })
	if r.leading != nil {
		point = r.leading.ReleasePoint(now, point, previous)
	}
	return point
}
