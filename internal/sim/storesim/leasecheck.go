package storesim

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// An ending is the moment that a lease first ended on any member.
type ending struct {
	at      time.Duration // by World.ClockBound, with all the log time that traitors have stolen
	revoked bool          // its holder had asked for that
}

// promise notes that a grant or a renewal has been acknowledged. The lease may
// have ended while the answer was on its way.
func (w *workload) promise(h *holder, sent time.Duration) {
	h.safeUntil = max(h.safeUntil, sent+h.ttl)
	w.checkPromise(h)
}

func (w *workload) checkPromise(h *holder) {
	if e, ended := w.ended[h.id]; ended && !e.revoked && e.at < h.safeUntil {
		w.Violate(LeaseKept, "lease %d, of %v, ended %v after an acknowledged grant or renewal was sent", h.id, h.ttl, h.ttl-(h.safeUntil-e.at))
	}
}

// leaseEnded is told of a lease that one step of one store has ended.
func (w *workload) leaseEnded(id int64, view *store.View, revisionBefore int64) {
	if _, ended := w.ended[id]; ended {
		return
	}
	w.checkKeysWent(id, view, revisionBefore)
	w.checkKeepers(id)
	h := &holder{id: id} // if the grant has not been acknowledged
	if i := slices.IndexFunc(w.holders, func(h *holder) bool { return h.id == id }); i >= 0 {
		h = w.holders[i]
		w.holders = slices.Delete(w.holders, i, i+1)
	}
	w.ended[id] = ending{at: w.World.ClockBound() + w.TimeStolen, revoked: h.revoking}
	w.checkPromise(h)
	if h.revoking {
		w.Count(PathLeaseRevoked)
	} else {
		w.Count(PathLeaseExpired)
	}
}

// checkKeysWent requires each revision of the step to have all of the lease's keys
// or none, and the last to have none.
func (w *workload) checkKeysWent(id int64, view *store.View, revisionBefore int64) {
	count := func(revision int64) int {
		res, err := view.Range(&store.Range{Span: everything, Revision: revision})
		if err != nil {
			w.Violate(LeaseKeys, "as lease %d ended, revision %d could not be read: %v", id, revision, err)
		}
		return len(slices.DeleteFunc(res.KVs, func(kv store.KeyValue) bool { return kv.Lease != id }))
	}
	all := count(revisionBefore)
	for revision := revisionBefore; revision <= view.Revision(); revision++ {
		if left := count(revision); left > 0 && (left < all || revision == view.Revision()) {
			w.Violate(LeaseKeys, "lease %d has ended, and revision %d has %d of its %d keys", id, revision, left, all)
		}
	}
}

// ageLeases is told of each acknowledged write, and of the latest leader's epoch
// when it was sent. Between the answer to one write and the sending of another
// that the same leader commits, that leader has served. Those stretches add up
// over any number of elections, and a lease must not outlast a TTL of them.
func (w *workload) ageLeases(sent time.Duration, epoch uint64) {
	if epoch != w.epoch {
		return // either leader may have committed it
	}
	// Backups finish what a dead primary began, and a traitor can hold log time
	// still until it is deposed.
	if w.Kind.Byzantine && (w.leader == nil || !w.leader.Leads() || w.leader.Traitor) {
		return
	}
	for _, h := range w.holders {
		waiting := len(h.renewals)
		h.renewals = slices.DeleteFunc(h.renewals, isApplied)
		switch {
		case len(h.renewals) < waiting:
			h.age, h.since, h.epoch = 0, w.World.Now(), epoch
		case h.since == 0 || h.epoch != epoch:
			if h.since != 0 {
				w.Count(PathLeaseElection)
			}
			h.since, h.epoch = w.World.Now(), epoch
		case w.World.Now()-h.since > w.longestPause() || w.inGrace(h.since):
			h.since = w.World.Now() // its epoch has outlasted an outage, which is not service
		case sent > h.since:
			h.age, h.since = h.age+sent-h.since, sent
		}
		// The tenth allows for a leader whose clock is slow.
		if h.age > h.ttl+h.ttl/10 {
			w.Violate(LeaseEnds, "lease %d, of %v, still exists after leaders have served for %v since it was last renewed", h.id, h.ttl, h.age)
		}
	}
}

// longestPause is the longest wait between answers that must count in full.
func (w *workload) longestPause() time.Duration {
	if w.Kind.Byzantine {
		return engine.TickInterval
	}
	return replica.MaxUnserved
}

// A grace follows a member's recovery, and is as long as that took.
type grace struct {
	began, ends time.Duration // ends is zero until the member has recovered
}

func (w *workload) followRecovery(m *cluster.Member) {
	now := w.World.Now()
	if w.graces[m] == nil {
		w.graces[m] = &grace{began: m.StartedAt}
	}
	if g := w.graces[m]; g.ends == 0 && m.Status.Recovered {
		g.ends = now + min(now-g.began, replica.MaxGrace)
	}
}

func (w *workload) inGrace(at time.Duration) bool {
	g := w.graces[w.leader]
	return g != nil && (g.ends == 0 || at < g.ends)
}

// pauseAging follows the end of a process. A primary can come back in its view.
func (w *workload) pauseAging(m *cluster.Member) {
	delete(w.graces, m)
	for _, h := range w.holders {
		if m == w.leader && w.Kind.Byzantine {
			h.since = 0
		}
	}
}

func isApplied(command *cluster.Command) bool {
	_, applied := command.Result()
	return applied
}
