package storesim

import (
	"math"
	"slices"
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
	renewer renewer   // of all the holders
	gone    []int64   // the leases that have ended
	holders []*holder // of the leases that have not ended
	ended   map[int64]ending

	epoch  uint64          // the latest
	leader *cluster.Member // of that epoch
	graces map[*cluster.Member]*grace
}

func newLeaseSet(c *client) *leaseSet {
	s := &leaseSet{client: c, keeperSet: keeperSet{client: c}, ended: map[int64]ending{}, graces: map[*cluster.Member]*grace{}}
	s.renewer = renewer{client: c, onProposal: s.noteRenewals}
	return s
}

// startLease gets a lease, renews it a few times, and revokes or abandons it.
func (s *leaseSet) startLease(m *cluster.Member) {
	if len(s.holders) >= maxHolders {
		return
	}
	grant := &store.Grant{TTL: 2 + s.Rand.Int64N(2)}
	if s.oneIn(2) {
		n := s.unique() // any number but zero is an id
		grant.ID = sim.Pick(s.Rand, []int64{n, -n, -n, math.MinInt64 + n - 1, math.MaxInt64 - n + 1})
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
			s.renewAmongOthers(s.anyMember(), h)
			s.tend(h, renewals-1)
		case s.oneIn(3):
			h.revoking = true
			s.write(s.anyMember(), &store.Revoke{ID: h.id}, nil)
		}
	})
}

// renewAmongOthers at times sends keep-alives for leases that have ended too, all at once,
// as a client with many leases does until it hears of that.
func (s *leaseSet) renewAmongOthers(m *cluster.Member, h *holder) {
	renewGone := func() {
		for len(s.gone) > 0 && s.oneIn(3) {
			s.renewer.send(m, sim.Pick(s.Rand, s.gone), func(bool) {})
		}
	}
	renewGone()
	s.renew(m, h)
	renewGone()
}

func (s *leaseSet) renew(m *cluster.Member, h *holder) {
	sent := s.ClockBound()
	s.renewer.send(m, h.id, func(renewed bool) {
		if renewed {
			s.promise(h, sent)
		}
	})
}

func (s *leaseSet) noteRenewals(_ *cluster.Member, command *cluster.Command, leases []int64) (ended func()) {
	for _, h := range s.holders {
		if slices.Contains(leases, h.id) {
			h.renewals = append(h.renewals, command)
		}
	}
	return func() {}
}

// checkKeepAlives follows the end of every lease.
func (s *leaseSet) checkKeepAlives() {
	s.renewer.checkAnswered()
	for _, k := range s.keepers {
		k.checkAnswered()
	}
}
