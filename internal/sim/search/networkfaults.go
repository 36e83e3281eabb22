package search

import (
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// raise adds to one of the network's chances until the fault heals.
func (in *injection) raise(chance *int, most int) int {
	return fault.Raise(&in.Damage, chance, 1+in.Random.IntN(most)) / 10
}

func (in *injection) stretch(limit *time.Duration, most time.Duration) time.Duration {
	return fault.Raise(&in.Damage, limit, sim.Span{Least: time.Millisecond, Most: most}.Draw(in.Random).Truncate(time.Millisecond))
}

func loss(in *injection) string {
	return fmt.Sprintf("%d%% of frames are lost", in.raise(&in.Network.Loss, 500))
}

func delay(in *injection) string {
	return fmt.Sprintf("frames take up to %v longer", in.stretch(&in.Network.Latency.Most, 200*time.Millisecond))
}

func slowLinks(in *injection) string {
	net := &in.Network
	if net.Bandwidth != 0 {
		return ""
	}
	net.Bandwidth = 1000 << in.Random.IntN(7)
	in.OnHeal(func() { net.Bandwidth = 0 })
	return fmt.Sprintf("links carry %d bytes a second", net.Bandwidth)
}

func duplication(in *injection) string {
	in.raise(&in.Network.Straggling, 100)
	in.stretch(&in.Network.Detour.Most, 2*time.Second)
	return fmt.Sprintf("%d%% of frames arrive twice", in.raise(&in.Network.Duplication, 500))
}

func reordering(in *injection) string {
	net := &in.Network
	longest := sim.Pick(in.Random, []time.Duration{5 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second})
	return fmt.Sprintf("%d%% of frames straggle by up to %v", in.raise(&net.Straggling, 600), in.stretch(&net.Detour.Most, longest))
}

// split returns the target with up to half of the others, and the rest.
func (in *injection) split() (side, rest []*cluster.Member) {
	rest = in.except(in.target)
	sim.Shuffle(in.Random, rest)
	company := in.Random.IntN(len(rest)/2 + 1)
	return append([]*cluster.Member{in.target}, rest[:company]...), rest[company:]
}

func (in *injection) cutAll(from, to []*cluster.Member) string {
	for _, a := range from {
		for _, b := range to {
			in.CutLink(a.Node, b.Node)
		}
	}
	return fmt.Sprintf("%s cannot reach %s", names(from), names(to))
}

func (in *injection) separate(a, b []*cluster.Member) string {
	in.cutAll(a, b)
	in.cutAll(b, a)
	return fmt.Sprintf("%s cut off from %s", names(a), names(b))
}

func partition(in *injection) string { return in.separate(in.split()) }

func partialPartition(in *injection) string {
	side, rest := in.split()
	return in.separate(side, rest[:(len(rest)+in.Random.IntN(2))/2])
}

func oneWayPartition(in *injection) string {
	from, to := in.split()
	if in.Random.IntN(2) == 0 {
		from, to = to, from
	}
	return in.cutAll(from, to)
}

func isolate(in *injection) string { return in.cutLinks(4, false) }

// deafen leaves the target able to disturb the others, but not to work with them.
func deafen(in *injection) string {
	return in.cutAll(in.except(in.target), []*cluster.Member{in.target})
}

// cutLinks cuts about so many quarters of the target's links.
func (in *injection) cutLinks(quarters int, oneWay bool) string {
	others := slices.DeleteFunc(in.Present(), func(m *cluster.Member) bool { return m == in.target || in.Random.IntN(4) >= quarters })
	target := []*cluster.Member{in.target}
	if !oneWay {
		return in.separate(target, others)
	}
	if in.Random.IntN(2) == 0 {
		target, others = others, target
	}
	return in.cutAll(target, others)
}

func rumour(in *injection) string {
	in.target.SeemGone()
	return in.target.Name + " is wrongly taken for dead"
}

// succession cuts off one leader after another, each early in its term, and lets
// the one before come back. That leaves logs with rival tails of several terms,
// which is what the rules for voting and committing are there for.
func succession(in *injection) string {
	leader := in.Leader()
	if leader == nil {
		return ""
	}
	successors := 1 + in.Random.IntN(3)
	if in.tactics.keepsGaps && in.Random.IntN(2) == 0 {
		in.within(0, func() { leaveGaps(in, leader, successors) })
		return fmt.Sprintf("%s will leave gaps, and it and the next %d leaders be cut off in turn", leader.Name, successors)
	}
	in.within(0, func() { depose(in, leader, successors) })
	return fmt.Sprintf("%s and the next %d leaders will be cut off in turn", leader.Name, successors)
}

// leaveGaps has some of a leader's proposals lost and later ones arrive, and keeps
// it from hearing of that until it is deposed.
func leaveGaps(in *injection, leader *cluster.Member, successors int) {
	deaf, mute := in.against(leader), in.against(leader)
	deaf.Length, mute.Length = in.ElectionTimeout, in.ElectionTimeout/2
	deaf.begin(deafen)
	mute.begin(isolate)
	in.After(in.ElectionTimeout, func() { in.within(0, func() { depose(in, leader, successors) }) })
}

func depose(in *injection, leader *cluster.Member, successors int) {
	exile := in.against(leader)
	exile.Length += 3 * in.ElectionTimeout // time enough to elect another
	exile.begin(isolate)
	if successors == 0 {
		return
	}
	epoch := leader.EpochAt(leader.LastSlot())
	in.traps = append(in.traps, trap{
		awaits: func(from *cluster.Member, kind string) bool {
			return kind == in.tactics.proposal && from.EpochAt(from.LastSlot()) > epoch
		},
		spring: func(successor *cluster.Member) {
			if in.allows(fault.Snapshot) && in.Random.IntN(2) == 0 {
				// Its last entry will fall among the rival tails.
				in.within(in.ElectionTimeout/2, func() { in.against(sim.Pick(in.Random, in.Present())).begin(snapshot) })
			}
			swap := func() {
				in.faults.Heal(&exile.Injection)
				depose(in, successor, successors-1)
			}
			if in.Random.IntN(2) == 0 {
				swap() // not even its first entry gets out
			} else {
				in.within(in.ElectionTimeout/2, swap)
			}
		},
	})
}
