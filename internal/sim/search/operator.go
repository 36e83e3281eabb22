package search

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

const (
	// MaxNodes bounds the members of a simulated cluster.
	MaxNodes = 7
	// maxMachines bounds those that a run ever has, as names are not reused.
	maxMachines = 16
)

func (h *harm) transfer() string {
	heir := pick(h.random, h.present())
	h.target.HandOver(heir.Name, time.Second, func(error) {})
	return fmt.Sprintf("%s asks for %s to lead", h.target.Name, heir.Name)
}

func (h *harm) snapshot() string {
	h.target.Snapshot(time.Second)
	return h.target.Name + " is told to take a snapshot"
}

func (h *harm) compact() string {
	if c, ok := h.workload.(Compacter); ok {
		c.Compact()
		return "history is compacted"
	}
	return ""
}

// changeMembers moves to a random new set of members. Like a careful operator it
// makes one change at a time, and none while a member is being repaired.
func (h *harm) changeMembers() string {
	all := h.Memberships()
	if h.Cluster.Kind.FixedVoters || h.change != nil || len(all) != 1 || all[0].Joint() {
		return ""
	}
	for seat := range all[0].All() {
		if seat.ID != 0 && !h.Intact(seat) {
			return ""
		}
	}
	var change replica.Change
	members, voters := 0, 0
	place := func(p replica.Peer, votes bool) {
		switch members++; {
		case !votes:
			change.Learners = append(change.Learners, p)
		case voters > 0 && h.random.IntN(3) == 0:
			change.Candidates = append(change.Candidates, p)
		default:
			change.Voters, voters = append(change.Voters, p), voters+1
		}
	}
	for seat := range all[0].All() {
		if h.random.IntN(3) == 0 {
			change.Remove = append(change.Remove, seat.Name)
		} else {
			place(replica.Peer{Name: seat.Name}, voters == 0 || h.random.IntN(5) > 0)
		}
	}
	for extra := h.random.IntN(3); (extra > 0 || voters == 0) && members < MaxNodes && len(h.Members) < maxMachines; extra-- {
		place(h.startNewcomer(), voters == 0 || h.random.IntN(4) > 0)
	}
	if voters == 0 {
		return ""
	}
	h.change = &change
	h.pursueChange()
	if h.allows(fault.Ambush) && h.random.IntN(2) == 0 {
		h.lieInWait(h.tactics.changing, 1)
	}
	return fmt.Sprintf("change to voters %v, candidates %v and learners %v, removing %v",
		peerNames(change.Voters), peerNames(change.Candidates), peerNames(change.Learners), change.Remove)
}

// startNewcomer returns what the operator calls it: at times only its address.
func (h *harm) startNewcomer() replica.Peer {
	m := h.NewMember()
	m.Relocate() // so that its address is not its name
	h.equip(m)
	m.Start()
	if h.random.IntN(3) == 0 {
		return replica.Peer{Name: string(m.Addr), Addr: m.Addr}
	}
	return m.Peer()
}

// changing reports whether the voters are due to change, by the operator's hand or
// by a candidate's promotion.
func (r *run) changing() bool {
	return r.change != nil || slices.ContainsFunc(r.Memberships(), func(m engine.Membership) bool {
		return slices.ContainsFunc(m.Learners, func(seat engine.Member) bool { return seat.AutoPromote })
	})
}

func peerNames(peers []replica.Peer) (list []string) {
	for _, p := range peers {
		list = append(list, p.Name)
	}
	return list
}

// pursueChange asks one member after another until the change is made.
func (r *run) pursueChange() {
	pick(r.World.Rand, r.present()).ChangeMembers(*r.change, 2*time.Second, func(err error) {
		switch {
		case err == nil:
			r.change = nil
		case errors.Is(err, replica.ErrInvalidChange):
			r.Violate(cluster.NoFalseAlarm, "a sound change of members was refused: %v", err)
		default:
			r.World.After(100*time.Millisecond, r.pursueChange)
		}
	})
}

// wipeFounders has founders start afresh with their first flags, out of everyone else's
// reach. If it takes them all, they found a second cluster. For that the cluster has to
// outgrow them, so a small one that has not is first made to.
func (h *harm) wipeFounders() string {
	if h.Cluster.Kind.FixedVoters {
		return ""
	}
	if len(h.Members) == h.Founders {
		return h.outgrowFounders()
	}
	var wiped []*cluster.Member
	for _, m := range h.Members[:h.Founders] {
		if h.mayDestroy(m) {
			m.Wipe()
			wiped = append(wiped, m)
		}
	}
	if len(wiped) == 0 {
		return ""
	}
	h.separate(wiped, slices.DeleteFunc(h.present(), func(m *cluster.Member) bool { return slices.Contains(wiped, m) }))
	return fmt.Sprintf("the founders %s are wiped, and cut off", names(wiped))
}

func (h *harm) outgrowFounders() string {
	all := h.Memberships()
	if 2*h.Founders >= MaxNodes || h.change != nil || len(all) != 1 || slices.ContainsFunc(all[0].Voters, func(seat engine.Member) bool { return !h.Intact(seat) }) {
		return ""
	}
	h.change = new(replica.Change)
	for range h.Founders + 1 {
		h.change.Voters = append(h.change.Voters, h.startNewcomer())
	}
	names := peerNames(h.change.Voters)
	h.pursueChange()
	blow := h.blowAt(h.target)
	blow.Length += 2 * time.Second // for the founders to listen
	h.within(4*time.Second, func() { h.begin(blow, (*harm).wipeFounders) })
	return fmt.Sprintf("the voters %v are added", names)
}

// changeRelease runs the target for a while on the last release, or on this one with the
// version held, and then on this one. It pays no heed to whether the version has risen.
func (h *harm) changeRelease() string {
	m, what := h.target, "holds the version"
	if m.Speaks, m.Holds = version.Latest, true; h.random.IntN(2) == 0 {
		m.Speaks, m.Holds, what = version.V1, false, "runs the last release"
	}
	if m.Old() && h.mayDestroy(m) && h.random.IntN(2) == 0 {
		m.Wipe() // or it may well refuse the directory, and meet nobody
		what += ", on an empty directory"
	}
	m.Kill()
	h.OnHeal(func() { upgrade(m) })
	return m.Name + " " + what
}

func upgrade(m *cluster.Member) {
	if m.Old() || m.Holds {
		m.Speaks, m.Holds = version.Latest, false
		m.Kill()
	}
}
