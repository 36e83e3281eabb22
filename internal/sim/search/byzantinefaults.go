package search

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// A member that has once lied counts against f for the rest of its run.

func (n *nemesis) traitors() []*cluster.Member {
	return slices.DeleteFunc(n.Present(), func(m *cluster.Member) bool { return !m.Traitor })
}

// mayCorrupt reports whether the cluster can afford to have a member lie.
func (n *nemesis) mayCorrupt(m *cluster.Member) bool {
	switch {
	case m.Traitor:
		return true
	case m.Observer || !n.HasDecided() || len(n.traitors()) >= cmp.Or(n.cfg.Traitors, engine.Tolerated(n.Founders)):
		return false
	}
	return n.cfg.Traitors != 0 || n.operator.mayDestroy(m)
}

// recruit turns the fault on a traitor, new or old, and reports whether it found one.
func recruit(in *injection) bool {
	if traitors := in.traitors(); !in.mayCorrupt(in.target) && len(traitors) > 0 {
		in.target = sim.Pick(in.Random, traitors)
	}
	return in.mayCorrupt(in.target)
}

func lie(in *injection) string {
	if !recruit(in) {
		return ""
	}
	if in.Random.IntN(3) == 0 {
		promote(in, func() {})
	}
	return tell(in, sim.Pick(in.Random, cluster.Lies))
}

func tell(in *injection, lie cluster.Lie) string {
	victims := in.Present()
	if in.Random.IntN(3) > 0 {
		victims = slices.DeleteFunc(victims, func(*cluster.Member) bool { return in.Random.IntN(2) == 0 })
	}
	if in.Length > 0 {
		in.Length += 4 * in.ElectionTimeout // long enough to meet a view change
	}
	in.OnHeal(in.target.Lie(lie, victims))
	return fmt.Sprintf("%s turns traitor: %s, against %s", in.target.Name, lie, names(victims))
}

// promote has one primary after another resign, until it is the target's turn. Half the lies need that.
func promote(in *injection, then func()) {
	leads := func() bool {
		leader := in.Leader()
		if leader != nil && leader != in.target && !in.Healed && in.allows(fault.Transfer) {
			leader.TransferLeadership("", in.ElectionTimeout/4, func(error) {})
		}
		return leader == in.target && !in.Healed
	}
	in.onceThat(leads, 8*in.ElectionTimeout, then)
}

// wipeBesideTraitor wipes an honest member while a traitor is primary, and so has to readmit it.
func wipeBesideTraitor(in *injection) string {
	if !recruit(in) {
		return ""
	}
	in.Length += 8 * in.ElectionTimeout // for the wiped one to catch up
	promote(in, func() {
		if m := sim.Pick(in.Random, in.except(in.target)); in.operator.overdraw(m) {
			blow := in.against(m)
			blow.Length = in.ElectionTimeout / 10
			blow.begin(wipeAnyway)
		}
	})
	switch in.Random.IntN(4) {
	case 0:
		return twins(in)
	case 1:
		return tell(in, sim.Pick(in.Random, cluster.Lies))
	}
	return tell(in, cluster.Overrun)
}

// overdraw reports whether a member may be wiped though it and the traitors are then more than f.
// It casts no vote until it is readmitted, so all must stay safe. That takes the traitors' help,
// however, so progress is not owed until then.
func (o *operator) overdraw(m *cluster.Member) bool {
	may := o.maySpare(m, o.Intact)
	o.overdrawn = o.overdrawn || may
	return may
}

// isExcused reports whether a cluster that was overdrawn still lacks a quorum of honest voters.
func (o *operator) isExcused() bool { return o.overdrawn && !o.HasQuorum(o.Dependable) }

// twins runs as many members twice as may lie. The originals talk to one part of
// the cluster and the copies to the rest, and the parts change now and then.
func twins(in *injection) string {
	if !recruit(in) || in.twinned {
		return ""
	}
	var originals, copies []*cluster.Member
	for _, m := range append([]*cluster.Member{in.target}, in.Present()...) {
		if !slices.Contains(originals, m) && m.Running() && in.mayCorrupt(m) {
			twin := m.Twin()
			originals, copies = append(originals, m), append(copies, twin)
			in.OnHeal(twin.Kill)
		}
	}
	if len(originals) == 0 {
		return ""
	}
	in.twinned = true
	in.OnHeal(func() { in.twinned = false })
	if in.Length > 0 {
		in.Length += 4 * in.ElectionTimeout
	}
	divide(in, originals, copies)
	return fmt.Sprintf("%s run twice, on each side of a partition", names(originals))
}

func divide(in *injection, originals, copies []*cluster.Member) {
	if in.Healed {
		return
	}
	honest := in.except(originals...)
	sim.Shuffle(in.Random, honest)
	half := (len(honest) + in.Random.IntN(2)) / 2
	division := in.against(in.target)
	division.separate(slices.Concat(originals, honest[:half]), slices.Concat(copies, honest[half:]))
	in.OnHeal(division.Undo)
	in.After(sim.Span{Least: in.ElectionTimeout / 10, Most: 6 * in.ElectionTimeout}.Draw(in.Random), func() {
		division.Undo()
		divide(in, originals, copies)
	})
}
