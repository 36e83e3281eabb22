package storesim

import (
	"time"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// maxHolders bounds the leases that clients hold, so that each has a few keys.
const maxHolders = 4

// A holder is a client that has been granted a lease.
type holder struct {
	id  int64
	ttl time.Duration
	// safeUntil is the reading of World.ClockBound before which it may not end.
	safeUntil time.Duration
	revoking  bool
	renewals  []*cluster.Command // sent, and not yet seen to be applied

	// age is a lower bound on the time that leaders have served since the last
	// renewal. It has been counted up to since, under the leader of epoch.
	age, since time.Duration
	epoch      uint64
}

// A leaseSet holds leases, and checks when they end.
type leaseSet struct {
	*client
	keeperSet
	holders []*holder // of the leases that have not ended
	ended   map[int64]ending

	epoch  uint64          // the latest
	leader *cluster.Member // of that epoch
	graces map[*cluster.Member]*grace
}

// startLease gets a lease, renews it a few times, and revokes or abandons it.
func (s *leaseSet) startLease(m *cluster.Member) {
	if len(s.holders) >= maxHolders {
		return
	}
	grant := &store.Grant{TTL: 2 + s.Rand.Int64N(2)}
	if s.oneIn(2) {
		grant.ID = s.unique()
	}
	s.grant(m, grant, func(h *holder) { s.tend(h, s.Rand.IntN(6)) })
}

func (s *leaseSet) grant(m *cluster.Member, grant *store.Grant, granted func(*holder)) {
	sent := s.ClockBound()
	s.write(m, grant, func(a *answer) {
		if a == nil || a.refusal != nil {
			return
		}
		h := &holder{id: a.Lease, ttl: time.Duration(grant.TTL) * time.Second}
		s.promise(h, sent)
		if _, ended := s.ended[h.id]; !ended {
			s.holders = append(s.holders, h)
			granted(h)
		}
	})
}

// tend sometimes renews at the last moment, so that renewal and expiry race.
func (s *leaseSet) tend(h *holder, renewals int) {
	pause := sim.Span{Most: h.ttl / 2}
	if s.oneIn(6) {
		pause = sim.Span{Least: h.ttl - 50*time.Millisecond, Most: h.ttl}
	}
	s.After(pause.Draw(s.Rand), func() {
		switch {
		case s.finishing:
		case renewals > 0:
			s.renew(s.anyMember(), h)
			s.tend(h, renewals-1)
		case s.oneIn(3):
			h.revoking = true
			s.write(s.anyMember(), &store.Revoke{ID: h.id}, nil)
		}
	})
}

func (s *leaseSet) renew(m *cluster.Member, h *holder) {
	sent := s.ClockBound()
	h.renewals = append(h.renewals, s.write(m, &store.Renew{IDs: []int64{h.id}}, func(a *answer) {
		if a != nil && len(a.Results) == 1 && a.Results[0].TTL > 0 {
			s.promise(h, sent)
		}
	}))
}
