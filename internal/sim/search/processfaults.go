package search

import (
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

func crash(in *injection) string {
	in.keepDown(in.target)
	in.target.Kill()
	in.target.SeemGone()
	return in.target.Name + " is killed"
}

func restart(in *injection) string {
	in.keepDown(in.target)
	in.target.Stop()
	return in.target.Name + " is shut down"
}

func pause(in *injection) string {
	if !in.lastsAsLongAsTheProcess() {
		return ""
	}
	in.OnHeal(in.target.Pause())
	return in.target.Name + " is frozen"
}

// diverge needs a cluster that has lost nothing else, and a second member to compare with. It waits for those.
func diverge(in *injection) string {
	switch m, members := in.target, in.Listed(); {
	case in.diverger == nil:
	case !m.Status.Recovered || m.Status.Version < version.V2 || len(members) < 2 || !slices.Contains(members, m) || !in.operator.settled():
		in.within(time.Second, func() { in.against(sim.Pick(in.Random, in.Present())).begin(diverge) })
	case in.diverger.Diverge(m):
		return "a bit flips in the memory of " + m.Name
	}
	return ""
}

func drift(in *injection) string {
	if !in.claims("drift") {
		return ""
	}
	millionths := in.Random.IntN(100_001) - 50_000
	in.target.SetDrift(millionths)
	in.OnHeal(func() { in.target.SetDrift(0) })
	return fmt.Sprintf("the clock of %s gains %d millionths", in.target.Name, millionths)
}

func jump(in *injection) string {
	in.target.JumpClock(in.Length)
	return fmt.Sprintf("the clock of %s jumps by %v", in.target.Name, in.Length.Round(time.Millisecond))
}

// A trap waits for a packet, so as to strike at a moment that a fault at a
// random time would nearly always miss.
type trap struct {
	awaits func(from *cluster.Member, kind string) bool
	// spring is called before the packet leaves.
	spring func(from *cluster.Member)
}

// springTrap looks at a packet as it is sent.
func (n *nemesis) springTrap(from *cluster.Member, kind string) {
	if i := slices.IndexFunc(n.traps, func(a trap) bool { return a.awaits(from, kind) }); i >= 0 {
		a := n.traps[i]
		n.traps = slices.Delete(n.traps, i, i+1)
		a.spring(from)
	}
}

// ambush strikes members as they send some kind of packet, or just after.
func ambush(in *injection) string {
	trigger := sim.Pick(in.Random, in.tactics.triggers)
	strikes := 1 + in.Random.IntN(4)
	in.lieInWait(trigger, strikes)
	return fmt.Sprintf("the next %d members to send %s will be struck", strikes, trigger)
}

func (in *injection) lieInWait(trigger string, strikes int) {
	in.traps = append(in.traps, trap{
		awaits: func(from *cluster.Member, kind string) bool {
			return in.tactics.triggerOf(in.Cluster, from, kind) == trigger
		},
		spring: func(victim *cluster.Member) {
			strike := func(how func(*injection) string) {
				in.against(victim).begin(how)
				if strikes > 1 {
					in.lieInWait(trigger, strikes-1)
				}
			}
			if in.Random.IntN(3) == 0 {
				strike(isolate) // the packet itself is lost
				return
			}
			how := sim.Pick(in.Random, []func(*injection) string{cutPower, cutPower, partition, partition, pause})
			in.within(in.Network.Latency.Most*time.Duration(in.Random.IntN(4)), func() { strike(how) })
		},
	})
}
