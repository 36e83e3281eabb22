package search

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// minorityKind is the last fault of each schedule, which opens the second phase.
const minorityKind = "minority"

// terminationLimit is the time that the third phase may take.
const terminationLimit = 60 * time.Second

// probeTimeout is a server's default. A cluster that has little to spare may take long to
// work off a backlog, and until then every write waits for seconds.
const probeTimeout = 7 * time.Second

// lasting are the kinds of fault that can keep a member broken.
var lasting = []kind{
	{Kind: fault.Crash, inflict: crash},
	{Kind: fault.Pause, inflict: pause},
	{Kind: fault.Stall, inflict: stall},
	{Kind: fault.FullDisk, inflict: fullDisk},
	{Kind: fault.Partition, inflict: isolate},
	{Kind: fault.PartialPartition, inflict: func(in *injection) string { return in.cutLinks(2, false) }},
	{Kind: fault.OneWayPartition, inflict: func(in *injection) string { return in.cutLinks(3, true) }},
	{Kind: fault.OneWayPartition, inflict: deafen},
}

// lastingLie is one more, for a traitor.
var lastingLie = kind{Kind: fault.Lie, inflict: lie}

// demandProgress breaks as many members as a quorum can do without, and requires
// one of the others to get a write through.
func demandProgress(n *nemesis, f fault.Fault) {
	if !n.HasDecided() {
		return // bootstrap takes every member
	}
	random := sim.NewRand(f.OwnSeed, 0)
	ways := slices.DeleteFunc(slices.Clone(lasting), func(k kind) bool { return !n.allows(k.Kind) })
	var broken []string
	sound := func(entry engine.Member) bool { return n.Dependable(entry) && !slices.Contains(broken, entry.Name) }
	members := n.Present()
	sim.Shuffle(random, members)
	if i := slices.Index(members, n.Leader()); i >= 0 && random.IntN(3) > 0 {
		members[0], members[i] = members[i], members[0] // a broken leader is the hard case
	}
	for _, m := range members {
		in := n.aim(f, random, m)
		switch broken = append(broken, m.Name); {
		case m.Traitor && n.allows(lastingLie.Kind):
			in.begin(lastingLie.inflict)
		case len(ways) > 0 && n.HasQuorum(sound):
			in.begin(sim.Pick(random, ways).inflict)
		case !m.Traitor:
			broken = broken[:len(broken)-1]
		}
	}

	progressed := false
	for deadline := n.Now() + n.tactics.progressLimit; !progressed && n.Violation == nil; {
		if !n.HasQuorum(sound) {
			break // a change of members that was under way has moved the quorum
		}
		if n.Now() >= deadline {
			n.Violate(cluster.Liveness, "with only %v broken, no write got through in %v: %s", broken, n.tactics.progressLimit, describe(n.Cluster))
		}
		for _, m := range members {
			if !slices.Contains(broken, m.Name) {
				m.Propose(n.NewProbe(), probeTimeout, func(_ []byte, err error) { progressed = progressed || err == nil })
			}
		}
		n.Run(250 * time.Millisecond)
	}
	n.faults.HealAll()
}

// demandTermination requires the cluster to mend itself completely, and then each
// member to take a write and a read, and to have left no caller waiting. It reports whether
// all that came about. A cluster that is stranded owes none of it, as the manual has it recovered offline.
func demandTermination(o *operator, callers *clients) bool {
	deadline := o.Now() + terminationLimit
	stranded := false
	wait := func(what string, holds func() bool) {
		if stranded || o.Poll(deadline-o.Now(), 20*time.Millisecond, holds) {
			return
		}
		if stranded = o.InDoubt && o.Stranded(); !stranded {
			o.Violate(cluster.Termination, "%v after the last fault, %s: %s", terminationLimit, what, describe(o.Cluster))
		}
	}
	if o.isExcused() && !o.Poll(terminationLimit/4, 20*time.Millisecond, func() bool { return !o.isExcused() }) {
		return false
	}
	demandOneCluster(o)
	wait("the membership has not settled", o.settled)
	if o.Violation != nil || stranded {
		return false
	}
	for _, m := range o.serving() {
		served := false
		callers.writeAndRead(m, func() { served = true })
		wait(m.Name+" serves no write and read", func() bool { return served })
		wait(m.Name+" is not at the latest cluster version", func() bool { return m.Status.Version == version.Latest })
		wait(m.Name+" has left a call unanswered", func() bool { return callers.unanswered[m] == 0 })
	}
	return o.Violation == nil && !stranded
}

func describe(c *cluster.Cluster) string {
	var parts []string
	for _, m := range c.Present() {
		if s := m.Status; m.Running() {
			parts = append(parts, fmt.Sprintf("%s has term %d, leader %q, slots to %d, decided %d, applied %d",
				m.Name, s.Epoch, s.Leader.Name, m.LastSlot(), s.Decided, s.Applied))
		} else {
			parts = append(parts, fmt.Sprintf("%s is down (%v)", m.Name, m.Err))
		}
	}
	return fmt.Sprintf("%s; memberships %v", strings.Join(parts, "; "), c.Memberships())
}
