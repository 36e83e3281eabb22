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

// keep asks for a lease until it has one, and then renews it to the end of the run.
func (w *workload) keep(ttl time.Duration, through *cluster.Member) *keeper {
	k := &keeper{ttl: ttl, through: through}
	w.keepers = append(w.keepers, k)
	w.grantTo(k)
	return k
}

func (w *workload) grantTo(k *keeper) {
	m := k.through
	if m == nil {
		m = w.anyMember()
	}
	w.ask(m, &store.Grant{TTL: int64(k.ttl / time.Second)}, func(a *answer) {
		switch {
		case w.finishing:
		case a == nil || a.refusal != nil:
			w.World.After(k.ttl/renewalsPerTTL, func() { w.grantTo(k) })
		default:
			k.id, k.heardAt = a.Lease, w.World.Now()
			w.keepAlive(k)
		}
	})
}

func (w *workload) keepAlive(k *keeper) {
	if w.finishing {
		return
	}
	k.unheard = max(k.unheard, w.World.Now()-k.heardAt)
	for _, m := range w.Members {
		if !m.Running() || !m.Status.Recovered || k.through != nil && m != k.through {
			continue // a member takes no calls until it has recovered
		}
		if k.waiting {
			break
		}
		k.waiting = k.waits
		w.ask(m, &store.Renew{IDs: []int64{k.id}}, func(a *answer) {
			if k.waiting = false; a != nil && len(a.Results) == 1 && a.Results[0].TTL > 0 {
				k.held, k.heardAt = true, w.World.Now()
			}
		})
	}
	w.World.After(k.ttl/renewalsPerTTL, func() { w.keepAlive(k) })
}

// ask is write for a client that stays with its member.
func (w *workload) ask(m *cluster.Member, req store.Request, done func(*answer)) {
	command, known := w.NewCommand(store.Encode(req)), w.revision
	w.requests[command] = req
	m.Propose(command, patience, func(result []byte, err error) {
		var a *answer
		if err == nil {
			a = new(decode(result))
			w.learn(a, known)
		}
		done(a)
	})
}

// checkKeepers is told of a lease that has ended. A traitor can both delay renewals and
// hurry log time, so a short lease is promised nothing beside one.
func (w *workload) checkKeepers(id int64) {
	if w.finishing || slices.ContainsFunc(w.Members, func(m *cluster.Member) bool { return m.Traitor }) {
		return
	}
	for _, k := range w.keepers {
		if k.id == id && k.held {
			w.Violate(LeaseHeld, "lease %d, of %v, has ended though its holder renews it every %v, and was last answered %v ago",
				id, k.ttl, k.ttl/renewalsPerTTL, w.World.Now()-k.heardAt)
		}
	}
}
