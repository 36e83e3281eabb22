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

// lasting are the kinds of fault that can keep a member broken.
var lasting = []kind{
	{Kind: fault.Crash, inflict: (*harm).crash},
	{Kind: fault.Pause, inflict: (*harm).pause},
	{Kind: fault.Stall, inflict: (*harm).stall},
	{Kind: fault.FullDisk, inflict: (*harm).fullDisk},
	{Kind: fault.Partition, inflict: (*harm).isolate},
	{Kind: fault.PartialPartition, inflict: func(h *harm) string { return h.cutLinks(2, false) }},
	{Kind: fault.OneWayPartition, inflict: func(h *harm) string { return h.cutLinks(3, true) }},
	{Kind: fault.OneWayPartition, inflict: (*harm).deafen},
}

// lastingLie is one more, for a traitor.
var lastingLie = kind{Kind: fault.Lie, inflict: (*harm).lie}

func (h *harm) isolate() string { return h.cutLinks(4, false) }

// deafen leaves the target able to disturb the others, but not to work with them.
func (h *harm) deafen() string {
	others := slices.DeleteFunc(h.present(), func(m *cluster.Member) bool { return m == h.target })
	h.cutAll(others, []*cluster.Member{h.target})
	return fmt.Sprintf("%s cannot reach [%s]", names(others), h.target.Name)
}

// cutLinks cuts about so many quarters of the target's links.
func (h *harm) cutLinks(quarters int, oneWay bool) string {
	others := slices.DeleteFunc(h.present(), func(m *cluster.Member) bool { return m == h.target || h.random.IntN(4) >= quarters })
	target := []*cluster.Member{h.target}
	if !oneWay {
		return h.separate(target, others)
	}
	if h.random.IntN(2) == 0 {
		target, others = others, target
	}
	h.cutAll(target, others)
	return fmt.Sprintf("%s cannot reach %s", names(target), names(others))
}

// demandProgress breaks as many members as a quorum can do without, and requires
// one of the others to get a write through.
func (r *run) demandProgress(f fault.Fault) {
	if r.Decided() == 0 {
		return // founding takes every member
	}
	random := sim.NewRand(f.OwnSeed, 0)
	ways := slices.DeleteFunc(slices.Clone(lasting), func(k kind) bool { return !r.allows(k.Kind) })
	var broken []string
	sound := func(seat engine.Member) bool { return r.dependable(seat) && !slices.Contains(broken, seat.Name) }
	members := r.present()
	random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	if i := slices.Index(members, r.Leader()); i >= 0 && random.IntN(3) > 0 {
		members[0], members[i] = members[i], members[0] // a broken leader is the hard case
	}
	for _, m := range members {
		h := &harm{run: r, Fault: f, random: random, target: m}
		switch broken = append(broken, m.Name); {
		case m.Traitor && r.allows(lastingLie.Kind):
			r.begin(h, lastingLie.inflict)
		case len(ways) > 0 && r.HasQuorum(sound):
			r.begin(h, pick(random, ways).inflict)
		case !m.Traitor:
			broken = broken[:len(broken)-1]
		}
	}

	progressed := false
	for deadline := r.World.Now() + r.tactics.progressLimit; !progressed && r.Violation == nil; {
		if !r.HasQuorum(sound) {
			break // a change of members that was under way has moved the quorum
		}
		if r.World.Now() >= deadline {
			r.Violate(cluster.Liveness, "with only %v broken, no write got through in %v: %s", broken, r.tactics.progressLimit, r.describe())
		}
		for _, m := range members {
			if !slices.Contains(broken, m.Name) {
				m.Propose(r.NewProbe(), time.Second, func(_ []byte, err error) { progressed = progressed || err == nil })
			}
		}
		r.World.Run(250 * time.Millisecond)
	}
	r.healAll()
}

// demandTermination requires the cluster to mend itself completely, and then each
// member to take a write and a read, and to have left no caller waiting.
func (r *run) demandTermination() {
	deadline := r.World.Now() + terminationLimit
	wait := func(what string, holds func() bool) {
		for !holds() && r.Violation == nil {
			if r.World.Now() >= deadline {
				r.Violate(cluster.Termination, "%v after the last fault, %s: %s", terminationLimit, what, r.describe())
			}
			r.World.Run(20 * time.Millisecond)
		}
	}
	wait("the membership has not settled", r.settled)
	if r.Violation != nil {
		return
	}
	servers := slices.DeleteFunc(r.present(), func(m *cluster.Member) bool { return !m.Observer })
	for seat := range r.Memberships()[0].All() {
		servers = append(servers, r.Member(seat.Name))
	}
	for _, m := range servers {
		served := false
		r.serve(m, func() { served = true })
		wait(m.Name+" serves no write and read", func() bool { return served })
		wait(m.Name+" is not at the latest cluster version", func() bool { return m.Status.Version == version.Latest })
		wait(m.Name+" has left a call unanswered", func() bool { return r.unanswered[m] == 0 })
	}
}

// callPatiently makes a call with no timeout. Clients that give up and try again
// would hide a member that has lost a request.
func (r *run) callPatiently(m *cluster.Member) {
	r.unanswered[m]++
	if r.World.Rand.IntN(4) == 0 {
		m.Read(0, func(error) { r.unanswered[m]-- })
	} else {
		m.Propose(r.NewProbe(), 0, func([]byte, error) { r.unanswered[m]-- })
	}
}

func (r *run) settled() bool {
	all := r.Memberships()
	if r.changing() || len(all) != 1 || all[0].Joint() {
		return false
	}
	return !slices.ContainsFunc(slices.Collect(all[0].All()), func(seat engine.Member) bool { return !r.Intact(seat) })
}

// serve tries a write and then a read, until both succeed.
func (r *run) serve(m *cluster.Member, done func()) {
	again := func() { r.World.After(50*time.Millisecond, func() { r.serve(m, done) }) }
	m.Propose(r.NewProbe(), 0, func(_ []byte, err error) {
		if err != nil {
			again()
			return
		}
		m.Read(0, func(err error) {
			if err != nil {
				again()
			} else {
				done()
			}
		})
	})
}

func (r *run) describe() string {
	var parts []string
	for _, m := range r.present() {
		if s := m.Status; m.Running() {
			parts = append(parts, fmt.Sprintf("%s has term %d, leader %q, slots to %d, decided %d, applied %d",
				m.Name, s.Epoch, s.Leader.Name, m.LastSlot(), s.Decided, s.Applied))
		} else {
			parts = append(parts, fmt.Sprintf("%s is down (%v)", m.Name, m.Err))
		}
	}
	return fmt.Sprintf("%s; memberships %v", strings.Join(parts, "; "), r.Memberships())
}
