package search

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

const (
	// MaxNodes bounds the members of a simulated cluster.
	MaxNodes = 7
	// maxMachines bounds those that a run ever has, as names are not reused.
	maxMachines = 16
)

// An operator looks after a cluster's members. It makes one change at a time, and knows
// what the cluster can afford to lose.
type operator struct {
	*cluster.Cluster
	diskTime  sim.Span
	change    *replica.Change // the one that it is after
	overdrawn bool            // see overdraw
	sequel    Sequel          // nil unless the workload is Restorable
	vault     vault
}

func (o *operator) equip(m *cluster.Member) { m.JobTime[process.LaneJournal] = o.diskTime }

// startNewcomer returns what the operator calls it: at times only its address.
func (o *operator) startNewcomer(random *rand.Rand) replica.Peer {
	m := o.NewMember()
	m.Relocate() // so that its address is not its name
	o.equip(m)
	m.Start()
	if random.IntN(3) == 0 {
		return replica.Peer{Name: string(m.Addr), Addr: m.Addr}
	}
	return m.Peer()
}

// pursueChange asks one member after another until the change is made.
func (o *operator) pursueChange(change replica.Change) { o.pursue(change, func() { o.change = nil }) }

// pursue is pursueChange for a step of a procedure. The operator stays busy, and calls next.
func (o *operator) pursue(change replica.Change, next func()) {
	o.change = &change
	sim.Pick(o.Rand, o.Present()).ChangeMembers(change, 2*time.Second, func(err error) {
		switch {
		case err == nil:
			next()
		case errors.Is(err, replica.ErrInvalidChange):
			o.Violate(cluster.NoFalseAlarm, "a sound change of members was refused: %v", err)
		default:
			o.After(100*time.Millisecond, func() { o.pursue(change, next) })
		}
	})
}

// changing reports whether the voters are due to change, by the operator's hand or
// by a candidate's promotion.
func (o *operator) changing() bool {
	return o.change != nil || slices.ContainsFunc(o.Memberships(), func(m engine.Membership) bool {
		return slices.ContainsFunc(m.Learners, func(entry engine.Member) bool { return entry.AutoPromote })
	})
}

// mayDestroy reports whether the cluster can afford to lose a member's data.
func (o *operator) mayDestroy(m *cluster.Member) bool { return o.maySpare(m, o.Dependable) }

// maySpare reports whether the others that count are a quorum.
func (o *operator) maySpare(m *cluster.Member, counts func(engine.Member) bool) bool {
	return o.HasDecided() && !o.changing() && !m.Damaged && !m.Removed() &&
		o.HasQuorum(func(entry engine.Member) bool { return entry.Name != m.Name && counts(entry) })
}

func (o *operator) settled() bool {
	all := o.Memberships()
	if o.changing() || len(all) != 1 || all[0].Joint() {
		return false
	}
	return !slices.ContainsFunc(slices.Collect(all[0].All()), func(entry engine.Member) bool { return !o.Intact(entry) })
}
