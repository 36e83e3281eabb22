package storesim

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// renewalsPerTTL is how often a keeper renews.
const renewalsPerTTL = 4

// A keeper is a holder that is never silent.
type keeper struct {
	id  int64
	ttl time.Duration
	// through is where it renews. With nil that is everywhere, so that whatever the
	// faults, it reaches a member that can serve, if there is one.
	through *cluster.Member
	// waits says that it makes one renewal at a time. etcd's client does not.
	waits, waiting bool

	held    bool // a renewal has been acknowledged
	heardAt time.Duration
	// unheard is the longest that it has gone without an acknowledgement.
	unheard time.Duration
}

// A keeperSet renews its keepers' leases, and checks that they do not end.
type keeperSet struct {
	*client
	keepers []*keeper
}

// keep asks for a lease until it has one, and then renews it to the end of the run.
func (s *keeperSet) keep(ttl time.Duration, through *cluster.Member) *keeper {
	k := &keeper{ttl: ttl, through: through}
	s.keepers = append(s.keepers, k)
	s.grantTo(k)
	return k
}

func (s *keeperSet) grantTo(k *keeper) {
	m := k.through
	if m == nil {
		m = s.anyMember()
	}
	s.ask(m, &store.Grant{TTL: int64(k.ttl / time.Second)}, func(a *answer) {
		switch {
		case s.finishing:
		case a == nil || a.refusal != nil:
			s.After(k.ttl/renewalsPerTTL, func() { s.grantTo(k) })
		default:
			k.id, k.heardAt = a.Lease, s.Now()
			s.keepAlive(k)
		}
	})
}

func (s *keeperSet) keepAlive(k *keeper) {
	if s.finishing {
		return
	}
	k.unheard = max(k.unheard, s.Now()-k.heardAt)
	for _, m := range s.Members {
		if !m.Running() || !m.Status.Recovered || k.through != nil && m != k.through {
			continue // a member takes no calls until it has recovered
		}
		if k.waiting {
			break
		}
		k.waiting = k.waits
		s.ask(m, &store.Renew{IDs: []int64{k.id}}, func(a *answer) {
			if k.waiting = false; a != nil && len(a.Results) == 1 && a.Results[0].TTL > 0 {
				k.held, k.heardAt = true, s.Now()
			}
		})
	}
	s.After(k.ttl/renewalsPerTTL, func() { s.keepAlive(k) })
}

// checkKeepers is told of a lease that has ended. A traitor can both delay renewals and
// hurry log time, so a short lease is promised nothing beside one.
func (s *keeperSet) checkKeepers(id int64) {
	if s.finishing || slices.ContainsFunc(s.Members, func(m *cluster.Member) bool { return m.Traitor }) {
		return
	}
	for _, k := range s.keepers {
		if k.id == id && k.held {
			s.Violate(LeaseHeld, "lease %d, of %v, has ended though its holder renews it every %v, and was last answered %v ago",
				id, k.ttl, k.ttl/renewalsPerTTL, s.Now()-k.heardAt)
		}
	}
}
