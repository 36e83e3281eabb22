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

// startLease gets a lease, renews it a few times, and revokes or abandons it.
func (w *workload) startLease(m *cluster.Member) {
	if len(w.holders) >= maxHolders {
		return
	}
	grant := &store.Grant{TTL: 2 + w.random.Int64N(2)}
	if w.oneIn(2) {
		grant.ID = w.unique()
	}
	w.grant(m, grant, func(h *holder) { w.tend(h, w.random.IntN(6)) })
}

func (w *workload) grant(m *cluster.Member, grant *store.Grant, granted func(*holder)) {
	sent := w.World.ClockBound()
	w.write(m, grant, func(a *answer) {
		if a == nil || a.refusal != nil {
			return
		}
		h := &holder{id: a.Lease, ttl: time.Duration(grant.TTL) * time.Second}
		w.promise(h, sent)
		if _, ended := w.ended[h.id]; !ended {
			w.holders = append(w.holders, h)
			granted(h)
		}
	})
}

// tend sometimes renews at the last moment, so that renewal and expiry race.
func (w *workload) tend(h *holder, renewals int) {
	pause := sim.Span{Most: h.ttl / 2}
	if w.oneIn(6) {
		pause = sim.Span{Least: h.ttl - 50*time.Millisecond, Most: h.ttl}
	}
	w.World.After(pause.Draw(w.random), func() {
		switch {
		case w.finishing:
		case renewals > 0:
			w.renew(w.anyMember(), h)
			w.tend(h, renewals-1)
		case w.oneIn(3):
			h.revoking = true
			w.write(w.anyMember(), &store.Revoke{ID: h.id}, nil)
		}
	})
}

func (w *workload) renew(m *cluster.Member, h *holder) {
	sent := w.World.ClockBound()
	h.renewals = append(h.renewals, w.write(m, &store.Renew{IDs: []int64{h.id}}, func(a *answer) {
		if a != nil && len(a.Results) == 1 && a.Results[0].TTL > 0 {
			w.promise(h, sent)
		}
	}))
}
