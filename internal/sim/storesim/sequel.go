package storesim

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
)

// The properties of backups.
const (
	// BackupFresh: a backup holds every write that was acknowledged before it began, unless a stale one was allowed.
	BackupFresh = "backup-fresh"
	// Restored: a restored store has the keys, users, roles and leases that were saved, each lease with its
	// whole TTL. It has no login, and it gives out no revision or lease id that the cluster before it has.
	Restored = "store-restored"
)

// A sequel is the store with no checker attached, for the chapters after a run's first.
type sequel struct{ limits store.Limits }

var _ search.Restorable = (*workload)(nil)

// BackUp implements [search.Restorable] with the server's code.
func (c *client) BackUp(m *cluster.Member, saved func()) {
	b, known, allowStale := c.bootOf(m), c.revision, c.oneIn(3)
	b.spawn(func(ctx *scope) {
		view, confirmed, err := calls.ViewToBackUp(ctx, b, retryTimeout, func() bool { return allowStale && m.Status.Applied > 0 })
		switch {
		case err != nil:
		case !confirmed && !allowStale:
			c.Violate(BackupFresh, "%s gave a backup that no leader had vouched for", m.Name)
		case confirmed && view.Revision() < known:
			c.Violate(BackupFresh, "%s gave a backup of revision %d, though a client knew of revision %d before it began", m.Name, view.Revision(), known)
		default:
			saved()
		}
	})
}

// Sequel implements [search.Restorable].
func (w *workload) Sequel() search.Sequel { return sequel{w.limits} }

func (q sequel) NewMachine() machine.StateMachine {
	s := store.New()
	s.UseLimits(q.limits)
	return s
}

func (sequel) NewWrite(random *rand.Rand) []byte {
	return store.Encode(&store.Put{Key: sim.Pick(random, plainKeys), Value: fmt.Appendf(nil, "w%x", random.Uint64())})
}

// Prepare restores with the default bump.
func (sequel) Prepare(old *cluster.Cluster, l *cluster.Legacy) (check func(first []byte), err error) {
	saved, changed := load(old, l.State), load(old, l.State)
	successor, err := changed.Successor(0, true)
	if err != nil {
		return nil, err
	}
	l.Seed.Time, l.Seed.Restored = successor.LogTime(), old.Members[0].WallClock()
	if l.State, err = cluster.Written(successor); err != nil {
		return nil, err
	}
	if err := rehearseFounding(old, l, saved.Peek().Revision()); err != nil {
		return nil, err
	}
	var revision, lease int64 // the highest of the old cluster
	for _, m := range old.Listed() {
		state, err := cluster.Written(m.Machine().Freeze())
		if err != nil {
			return nil, err
		}
		last := load(old, state)
		revision, lease = max(revision, last.Peek().Revision()), max(lease, nextLease(last)-1)
	}
	return func(state []byte) {
		first := load(old, state)
		checkSameContent(old, saved.Peek(), first.Peek())
		if v := first.Peek(); v.Revision() <= revision || v.Compacted() != v.Revision() {
			old.Violate(Restored, "a restored store begins at revision %d, compacted at %d, and the one before it had reached %d", v.Revision(), v.Compacted(), revision)
		}
		if id := nextLease(first); id != 0 && id <= lease {
			old.Violate(Restored, "a restored store grants lease %d, and the one before it had reached %d", id, lease)
		}
	}, nil
}

func load(c *cluster.Cluster, snapshot []byte) *store.Store {
	s := store.New()
	if err := s.Restore(bytes.NewReader(snapshot)); err != nil {
		c.Violate(cluster.SnapshotFidelity, "a saved store cannot be loaded: %v", err)
	}
	return s
}

// nextLease grants a lease, and returns its id, or zero if the store is full.
func nextLease(s *store.Store) int64 {
	return decode(s.Apply(machine.Command{Data: store.Encode(&store.Grant{TTL: 5}), Time: s.Peek().LogTime()})).Lease
}

func checkSameContent(c *cluster.Cluster, saved, first *store.View) {
	read := func(v *store.View) answer {
		res, err := v.Range(&store.Range{Span: everything})
		res.Revision = 0
		return answer{res, err}
	}
	if want, got := read(saved), read(first); !got.equal(want) {
		c.Violate(Restored, "a restored store begins with %v, and the saved one had %v", got, want)
	}
	if want, got := slices.Sorted(slices.Values(saved.Leases())), slices.Sorted(slices.Values(first.Leases())); !slices.Equal(got, want) {
		c.Violate(Restored, "a restored store begins with the leases %v, and the saved one had %v", got, want)
	}
	if a := first.Auth(); a.Logins() > 0 || !bytes.Equal(a.Encode(), saved.Auth().WithoutLogins().Encode()) {
		c.Violate(Restored, "a restored store has %d logins, or other users and roles than the saved one", a.Logins())
	}
	for _, id := range saved.Leases() {
		ttl, _, _ := saved.TimeToLive(id)
		if _, left, _ := first.TimeToLive(id); left != time.Duration(ttl)*time.Second {
			c.Violate(Restored, "lease %d, of %d s, has %v left in a restored store", id, ttl, left)
		}
	}
}
