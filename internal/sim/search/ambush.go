package search

import (
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// An ambush waits for a packet, so as to strike at a moment that a fault at a
// random time would nearly always miss.
type ambush struct {
	awaits func(from *cluster.Member, kind string) bool
	// spring is called before the packet leaves.
	spring func(from *cluster.Member)
}

// springAmbush looks at a packet as it is sent.
func (r *run) springAmbush(from *cluster.Member, kind string) {
	if i := slices.IndexFunc(r.ambushes, func(a ambush) bool { return a.awaits(from, kind) }); i >= 0 {
		a := r.ambushes[i]
		r.ambushes = slices.Delete(r.ambushes, i, i+1)
		a.spring(from)
	}
}

// within calls strike after a random delay, unless the time of faults is over.
func (h *harm) within(most time.Duration, strike func()) {
	h.World.After(sim.Span{Most: most}.Draw(h.random), func() {
		if h.faulty {
			strike()
		}
	})
}

// blowAt returns a further harm of the same fault.
func (h *harm) blowAt(victim *cluster.Member) *harm {
	return &harm{run: h.run, Fault: h.Fault, random: h.random, target: victim}
}

// ambush strikes members as they send some kind of packet, or just after.
func (h *harm) ambush() string {
	trigger := pick(h.random, h.tactics.triggers)
	strikes := 1 + h.random.IntN(4)
	h.lieInWait(trigger, strikes)
	return fmt.Sprintf("the next %d members to send %s will be struck", strikes, trigger)
}

func (h *harm) lieInWait(trigger string, strikes int) {
	h.ambushes = append(h.ambushes, ambush{
		awaits: func(from *cluster.Member, kind string) bool { return h.tactics.triggerOf(h.run, from, kind) == trigger },
		spring: func(victim *cluster.Member) {
			strike := func(how func(*harm) string) {
				h.begin(h.blowAt(victim), how)
				if strikes > 1 {
					h.lieInWait(trigger, strikes-1)
				}
			}
			if h.random.IntN(3) == 0 {
				strike((*harm).isolate) // the packet itself is lost
				return
			}
			how := pick(h.random, []func(*harm) string{(*harm).cutPower, (*harm).cutPower, (*harm).partition, (*harm).partition, (*harm).pause})
			h.within(h.World.Network.Latency.Most*time.Duration(h.random.IntN(4)), func() { strike(how) })
		},
	})
}

// succession cuts off one leader after another, each early in its term, and lets
// the one before come back. That leaves logs with rival tails of several terms,
// which is what the rules for voting and committing are there for.
func (h *harm) succession() string {
	leader := h.Leader()
	if leader == nil {
		return ""
	}
	successors := 1 + h.random.IntN(3)
	if h.tactics.keepsGaps && h.random.IntN(2) == 0 {
		h.within(0, func() { h.leaveGaps(leader, successors) })
		return fmt.Sprintf("%s will leave gaps, and it and the next %d leaders be cut off in turn", leader.Name, successors)
	}
	h.within(0, func() { h.depose(leader, successors) })
	return fmt.Sprintf("%s and the next %d leaders will be cut off in turn", leader.Name, successors)
}

// leaveGaps has some of a leader's proposals lost and later ones arrive, and keeps
// it from hearing of that until it is deposed.
func (h *harm) leaveGaps(leader *cluster.Member, successors int) {
	deaf, mute := h.blowAt(leader), h.blowAt(leader)
	deaf.Length, mute.Length = h.ElectionTimeout, h.ElectionTimeout/2
	h.begin(deaf, (*harm).deafen)
	h.begin(mute, (*harm).isolate)
	h.World.After(h.ElectionTimeout, func() { h.within(0, func() { h.depose(leader, successors) }) })
}

func (h *harm) depose(leader *cluster.Member, successors int) {
	exile := h.blowAt(leader)
	exile.Length += 3 * h.ElectionTimeout // time enough to elect another
	h.begin(exile, (*harm).isolate)
	if successors == 0 {
		return
	}
	epoch := leader.EpochAt(leader.LastSlot())
	h.ambushes = append(h.ambushes, ambush{
		awaits: func(from *cluster.Member, kind string) bool {
			return kind == h.tactics.proposal && from.EpochAt(from.LastSlot()) > epoch
		},
		spring: func(successor *cluster.Member) {
			if h.allows(fault.Snapshot) && h.random.IntN(2) == 0 {
				// Its last entry will fall among the rival tails.
				h.within(h.ElectionTimeout/2, func() { h.begin(h.blowAt(pick(h.random, h.present())), (*harm).snapshot) })
			}
			swap := func() {
				exile.heal()
				h.depose(successor, successors-1)
			}
			if h.random.IntN(2) == 0 {
				swap() // not even its first entry gets out
			} else {
				h.within(h.ElectionTimeout/2, swap)
			}
		},
	})
}
