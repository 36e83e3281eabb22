package storesim

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// longestOutage is the most that an outage may count against a lease.
const longestOutage = 750 * time.Millisecond

// An ending is the moment that a lease first ended on any member.
type ending struct {
	at      time.Duration // by World.ClockBound, with all the log time that traitors have stolen
	revoked bool          // its holder had asked for that
}

// promise notes that a grant or a renewal has been acknowledged. The lease may
// have ended while the answer was on its way.
func (s *leaseSet) promise(h *holder, sent time.Duration) {
	h.safeUntil = max(h.safeUntil, sent+h.ttl)
	s.checkPromise(h)
}

func (s *leaseSet) checkPromise(h *holder) {
	if e, ended := s.ended[h.id]; ended && !e.revoked && e.at < h.safeUntil {
		s.Violate(LeaseKept, "lease %d, of %v, ended %v after an acknowledged grant or renewal was sent", h.id, h.ttl, h.ttl-(h.safeUntil-e.at))
	}
}

// leaseEnded is told of a lease that one step of one store has ended.
func (s *leaseSet) leaseEnded(id int64, view *store.View, revisionBefore int64) {
	if _, ended := s.ended[id]; ended {
		return
	}
	s.checkKeysWent(id, view, revisionBefore)
	s.checkKeepers(id)
	s.gone = append(s.gone, id)
	h := &holder{id: id} // if the grant has not been acknowledged
	if i := slices.IndexFunc(s.holders, func(h *holder) bool { return h.id == id }); i >= 0 {
		h = s.holders[i]
		s.holders = slices.Delete(s.holders, i, i+1)
	}
	s.ended[id] = ending{at: s.ClockBound() + s.TimeStolen, revoked: h.revoking}
	s.checkPromise(h)
	if s.expiryStep > 0 {
		s.restartAging() // others may be waiting their turn, which the naive store judges
	}
	if h.revoking {
		s.Count(PathLeaseRevoked)
	} else {
		s.Count(PathLeaseExpired)
	}
}

// checkStep is told of each batch that a store applies, with the log time that has passed since
// the last. No renewal was served in between, so a store that has leases counts that as an outage.
func (s *leaseSet) checkStep(step time.Duration, before *store.View) {
	// A traitor can hurry log time, and no lease ends while the data is thought corrupt.
	if step > longestOutage && len(before.Leases()) > 0 && !s.hasTraitor() && !before.Raised(store.Corrupt) {
		s.Violate(LeaseOutage, "%v in which nothing was served have counted against the leases %v", step, before.Leases())
	}
}

// checkKeysWent requires each revision of the step to have all of the lease's keys
// or none, and the last to have none.
func (s *leaseSet) checkKeysWent(id int64, view *store.View, revisionBefore int64) {
	count := func(revision int64) int {
		res, err := view.Range(&store.Range{Span: everything, Revision: revision})
		if err != nil {
			s.Violate(LeaseKeys, "as lease %d ended, revision %d could not be read: %v", id, revision, err)
		}
		return len(slices.DeleteFunc(res.KVs, func(kv store.KeyValue) bool { return kv.Lease != id }))
	}
	all := count(revisionBefore)
	for revision := revisionBefore; revision <= view.Revision(); revision++ {
		if left := count(revision); left > 0 && (left < all || revision == view.Revision()) {
			s.Violate(LeaseKeys, "lease %d has ended, and revision %d has %d of its %d keys", id, revision, left, all)
		}
	}
}

// ageLeases is told of each acknowledged write, and of the latest leader's epoch
// when it was sent. Between the answer to one write and the sending of another
// that the same leader commits, that leader has served. Those stretches add up
// over any number of elections, and a lease must not outlast a TTL of them.
func (s *leaseSet) ageLeases(sent time.Duration, epoch uint64) {
	if epoch != s.epoch {
		return // either leader may have committed it
	}
	if s.InDoubt {
		return // an alarm stops expiry, and disarming it renews every lease
	}
	// Backups finish what a dead primary began, and a traitor can hold log time
	// still until it is deposed.
	if s.Kind.Byzantine && (s.leader == nil || !s.leader.Leads() || s.leader.Traitor) {
		return
	}
	for _, h := range s.holders {
		waiting := len(h.renewals)
		h.renewals = slices.DeleteFunc(h.renewals, isApplied)
		switch {
		case len(h.renewals) < waiting:
			h.age, h.since, h.epoch = 0, s.Now(), epoch
		case h.since == 0 || h.epoch != epoch:
			if h.since != 0 {
				s.Count(PathLeaseElection)
			}
			h.since, h.epoch = s.Now(), epoch
		case s.Now()-h.since > s.longestPause() || s.inGrace(h.since):
			h.since = s.Now() // its epoch has outlasted an outage, which is not service
		case sent > h.since:
			h.age, h.since = h.age+sent-h.since, sent
		}
		if h.age > onSlowClock(h.ttl) {
			s.Violate(LeaseEnds, "lease %d, of %v, still exists after leaders have served for %v since it was last renewed", h.id, h.ttl, h.age)
		}
	}
}

// onSlowClock is the longest that a member may take to count a duration.
func onSlowClock(d time.Duration) time.Duration { return d + d/10 }

func (s *leaseSet) restartAging() {
	for _, h := range s.holders {
		h.age, h.since = 0, 0
	}
}

// longestPause is the longest wait between answers that must count in full.
func (s *leaseSet) longestPause() time.Duration {
	if s.Kind.Byzantine {
		return engine.TickInterval
	}
	return replica.MaxUnserved
}

// A grace follows a member's recovery, and is as long as that took by the member's clock.
type grace struct {
	gained time.Duration // clocksGained, no later than the boot
	ends   time.Duration // zero until the member has recovered
}

// clocksGained is the most that jumps and drift have added to any clock.
func (s *leaseSet) clocksGained() time.Duration { return s.ClockBound() - s.Now() }

// follow keeps track of who leads, and of each member's grace.
func (s *leaseSet) follow(m *cluster.Member) {
	if m.Leads() && m.Status.Epoch >= s.epoch {
		s.epoch, s.leader = m.Status.Epoch, m
	} else if s.Kind.Byzantine && m.Status.Epoch > s.epoch {
		s.epoch, s.leader = m.Status.Epoch, nil // it may be a twin, which reports nothing
	}
	if s.graces[m] == nil {
		s.graces[m] = new(grace)
	}
	if g := s.graces[m]; g.ends == 0 && m.Status.Recovered {
		recovery := s.Now() - m.StartedAt + s.clocksGained() - g.gained
		g.ends = s.Now() + onSlowClock(min(recovery, replica.MaxGrace))
	}
}

func (s *leaseSet) inGrace(at time.Duration) bool {
	g := s.graces[s.leader]
	return g != nil && (g.ends == 0 || at < g.ends)
}

// pauseAging follows the end of a process. A primary can come back in its view.
func (s *leaseSet) pauseAging(m *cluster.Member) {
	s.graces[m] = &grace{gained: s.clocksGained()}
	for _, h := range s.holders {
		if m == s.leader && s.Kind.Byzantine {
			h.since = 0
		}
	}
}

func isApplied(command *cluster.Command) bool {
	_, applied := command.Result()
	return applied
}
