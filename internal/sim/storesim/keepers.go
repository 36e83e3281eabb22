package storesim

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

const (
	// renewalsPerTTL is how often a keeper renews.
	renewalsPerTTL = 4
	// mostPassedOver is how many batches may leave out a renewal that waits at the leader. A batch
	// with copies of earlier renewals, or with a request for a session, looks like one with none.
	mostPassedOver = 10
)

// A keeper is a holder that is never silent.
type keeper struct {
	renewer
	id  int64
	ttl time.Duration
	// through is where it renews, and whoever chose that member sees to it that the lease can
	// be kept there. With nil it renews everywhere, and so at the leader, if there is one.
	through *cluster.Member
	// waits says that it makes one renewal at a time. etcd's client does not.
	waits, waiting bool

	held, lost bool // a renewal has been acknowledged; the lease has ended
	heardAt    time.Duration
	// unheard is the longest that it has gone without an acknowledgement.
	unheard time.Duration
	// atLeader is nil unless a leader has a renewal to answer.
	atLeader *leadersRenewal
}

// A leadersRenewal was given to a leader with a session, so no fault stands between it and the next batch.
type leadersRenewal struct {
	command *cluster.Command
	leader  *cluster.Member
	epoch   uint64
	// Batches with a log time beyond after were stamped later. Of those, passedOver had no grant and
	// no renewal. The latest has the time after, and is one of them if lastCounts.
	after      time.Duration
	passedOver int
	lastCounts bool
}

// A keeperSet renews its keepers' leases, and checks that they do not end.
type keeperSet struct {
	*client
	keepers []*keeper
}

// keep asks for a lease until it has one, and then renews it for as long as it lasts.
func (s *keeperSet) keep(ttl time.Duration, through *cluster.Member) *keeper {
	k := &keeper{ttl: ttl, through: through}
	k.renewer = renewer{client: s.client, onProposal: k.noteProposal}
	s.keepers = append(s.keepers, k)
	k.grant()
	return k
}

// keepOne sees to it that there is a keeper with a lease, or about to have one.
func (s *keeperSet) keepOne() {
	if len(s.keepers) == 0 || s.keepers[len(s.keepers)-1].lost {
		s.keep(time.Duration(2+s.Rand.IntN(2))*time.Second, nil)
	}
}

func (k *keeper) grant() {
	m := k.through
	if m == nil {
		m = k.anyMember()
	}
	k.ask(m, &store.Grant{TTL: int64(k.ttl / time.Second)}, func(a *answer) {
		switch {
		case k.finishing:
		case a == nil || a.refusal != nil:
			k.After(k.ttl/renewalsPerTTL, k.grant)
		default:
			k.id, k.heardAt = a.Lease, k.Now()
			k.keepAlive()
		}
	})
}

func (k *keeper) keepAlive() {
	if k.finishing || k.lost {
		return
	}
	k.unheard = max(k.unheard, k.Now()-k.heardAt)
	for _, m := range k.Members {
		if !m.Running() || !m.Status.Recovered || k.through != nil && m != k.through {
			continue // a member takes no calls until it has recovered
		}
		if k.waiting {
			break
		}
		k.waiting = k.waits
		k.send(m, k.id, k.hear)
	}
	k.After(k.ttl/renewalsPerTTL, k.keepAlive)
}

func (k *keeper) hear(renewed bool) {
	if k.waiting = false; renewed {
		k.held, k.heardAt = true, k.Now()
	}
}

// noteProposal passes over a leader of the last release, where renewals overtake nothing.
func (k *keeper) noteProposal(m *cluster.Member, command *cluster.Command, _ []int64) (ended func()) {
	if m == k.Leader() && m.Status.Ready && !m.Old() {
		k.atLeader = &leadersRenewal{command: command, leader: m, epoch: m.Status.Epoch, after: k.LogTime() + longestOutage}
	}
	return func() {
		if k.atLeader != nil && k.atLeader.command == command {
			k.atLeader = nil
		}
	}
}

// noteBatch is told of each batch that any store begins to apply.
func (s *keeperSet) noteBatch(logTime time.Duration) {
	for _, k := range s.keepers {
		if r := k.atLeader; r != nil && logTime > r.after {
			r.after, r.passedOver, r.lastCounts = logTime, r.passedOver+1, true
		}
	}
}

// noteResult is told of each command that any store has applied.
func (s *keeperSet) noteResult(logTime time.Duration, result []byte) {
	for _, k := range s.keepers {
		if r := k.atLeader; r != nil && r.lastCounts && logTime == r.after && isOfLeases(decode(result)) {
			r.passedOver, r.lastCounts = r.passedOver-1, false
		}
	}
}

func isOfLeases(a answer) bool { return a.Lease != 0 || len(a.Results) > 0 && a.Results[0].Lease != 0 }

// checkKeepers is told of a lease that has ended. Each election and each jump of a clock may
// count against a lease, so one may end however well it is renewed. It must not end
// because a leader has put other writes first. A traitor can both delay renewals and
// hurry log time, so a short lease is promised nothing beside one.
func (s *keeperSet) checkKeepers(id int64) {
	i := slices.IndexFunc(s.keepers, func(k *keeper) bool { return k.id == id })
	if i < 0 || s.finishing {
		return
	}
	k := s.keepers[i]
	switch k.lost = true; {
	case s.hasTraitor():
	case k.through != nil && k.held:
		s.Violate(LeaseHeld, "lease %d, of %v, has ended though its holder renews it every %v, and was last answered %v ago",
			id, k.ttl, k.ttl/renewalsPerTTL, s.Now()-k.heardAt)
	case k.atLeader != nil && k.atLeader.isNeglected(s.Leader()):
		s.Violate(LeaseHeld, "lease %d, of %v, has ended while its renewal waited at the leader, %s, which left it out of %d batches",
			id, k.ttl, k.atLeader.leader.Name, k.atLeader.passedOver)
	}
}

func (r *leadersRenewal) isNeglected(leader *cluster.Member) bool {
	return leader == r.leader && leader.Status.Epoch == r.epoch && !isApplied(r.command) && r.passedOver > mostPassedOver
}

func (c *client) hasTraitor() bool {
	return slices.ContainsFunc(c.Members, func(m *cluster.Member) bool { return m.Traitor })
}
