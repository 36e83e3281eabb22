package search

import (
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

func transfer(in *injection) string {
	transferee := sim.Pick(in.Random, in.Present())
	in.target.TransferLeadership(transferee.Name, time.Second, func(error) {})
	return fmt.Sprintf("%s asks for %s to lead", in.target.Name, transferee.Name)
}

func snapshot(in *injection) string {
	in.target.Snapshot(time.Second, func(error) {})
	return in.target.Name + " is told to take a snapshot"
}

func compact(in *injection) string {
	if in.compacter != nil {
		in.compacter.Compact()
		return "history is compacted"
	}
	return ""
}

// changeMembers moves to a random new set of members. Like a careful operator it
// makes one change at a time, and none while a member is being repaired.
func changeMembers(in *injection) string {
	all := in.Memberships()
	if in.Cluster.Kind.FixedVoters || in.InDoubt || in.operator.change != nil || len(all) != 1 || all[0].Joint() {
		return ""
	}
	for entry := range all[0].All() {
		if entry.ID != 0 && !in.Intact(entry) {
			return ""
		}
	}
	var change replica.Change
	members, voters := 0, 0
	place := func(p replica.Peer, votes bool) {
		switch members++; {
		case !votes:
			change.Learners = append(change.Learners, p)
		case voters > 0 && in.Random.IntN(3) == 0:
			change.Candidates = append(change.Candidates, p)
		default:
			change.Voters, voters = append(change.Voters, p), voters+1
		}
	}
	for entry := range all[0].All() {
		if in.Random.IntN(3) == 0 {
			change.Remove = append(change.Remove, entry.Name)
		} else {
			place(replica.Peer{Name: entry.Name}, voters == 0 || in.Random.IntN(5) > 0)
		}
	}
	for extra := in.Random.IntN(3); (extra > 0 || voters == 0) && members < MaxNodes && len(in.Members) < maxMachines; extra-- {
		place(in.operator.startNewcomer(in.Random), voters == 0 || in.Random.IntN(4) > 0)
	}
	if voters == 0 {
		return ""
	}
	in.operator.pursueChange(change)
	if in.allows(fault.Ambush) && in.Random.IntN(2) == 0 {
		in.lieInWait(in.tactics.changing, 1)
	}
	return fmt.Sprintf("change to voters %v, candidates %v and learners %v, removing %v",
		peerNames(change.Voters), peerNames(change.Candidates), peerNames(change.Learners), change.Remove)
}

func peerNames(peers []replica.Peer) []string {
	return lists.Map(peers, func(p replica.Peer) string { return p.Name })
}

// wipeFounders has founders start afresh with their first flags, out of everyone else's
// reach. If it takes them all, they bootstrap a second cluster. For that the cluster has to
// outgrow them, so a small one that has not is first made to.
func wipeFounders(in *injection) string {
	if in.Cluster.Kind.FixedVoters {
		return ""
	}
	if len(in.Members) == in.Founders {
		return outgrowFounders(in)
	}
	var wiped []*cluster.Member
	for _, m := range in.Members[:in.Founders] {
		if in.operator.mayDestroy(m) {
			m.Wipe()
			wiped = append(wiped, m)
		}
	}
	if len(wiped) == 0 {
		return ""
	}
	if len(wiped) == in.Founders {
		in.Length += 2 * time.Second // for them to listen
	}
	in.separate(wiped, in.except(wiped...))
	return fmt.Sprintf("the founders %s are wiped, and cut off", names(wiped))
}

// yieldLimit is how long a second cluster may go on once the first works, and reaches it.
const yieldLimit = 10 * time.Second

// demandOneCluster is for the third phase. A member that the first cluster has removed is left alone.
func demandOneCluster(o *operator) {
	var apart *cluster.Member
	united := func() (none bool) {
		apart, _ = lists.Find(o.Listed(), func(m *cluster.Member) bool { return m != nil && m.Second() }) // nil has no name yet
		return apart == nil
	}
	decided := o.Decided()
	works := func() bool { return united() || o.Decided() > decided && o.Leader() != nil }
	if o.Poll(yieldLimit, 20*time.Millisecond, works) && !o.Poll(yieldLimit, 20*time.Millisecond, united) {
		o.Violate(cluster.OneCluster, "%s still serves a second cluster, %v after the first has decided a slot with all links sound", apart.Name, yieldLimit)
	}
}

func outgrowFounders(in *injection) string {
	all := in.Memberships()
	if 2*in.Founders >= MaxNodes || in.InDoubt || in.operator.change != nil || len(all) != 1 || slices.ContainsFunc(all[0].Voters, func(entry engine.Member) bool { return !in.Intact(entry) }) {
		return ""
	}
	var change replica.Change
	for range in.Founders + 1 {
		change.Voters = append(change.Voters, in.operator.startNewcomer(in.Random))
	}
	in.operator.pursueChange(change)
	blow := in.against(in.target)
	in.onceThat(in.operator.settled, 8*time.Second, func() { blow.begin(wipeFounders) })
	return fmt.Sprintf("the voters %v are added", peerNames(change.Voters))
}

// changeRelease runs the target for a while on the last release, or on this one with the
// version held, and then on this one. It pays no heed to whether the version has risen.
func changeRelease(in *injection) string {
	m, what := in.target, "holds the version"
	if m.Speaks, m.Holds = version.Latest, true; in.Random.IntN(2) == 0 {
		m.Speaks, m.Holds, what = version.V1, false, "runs the last release"
	}
	if m.Old() && in.operator.mayDestroy(m) && in.Random.IntN(2) == 0 {
		m.Wipe() // or it may well refuse the directory, and meet nobody
		what += ", on an empty directory"
	}
	m.Kill()
	in.OnHeal(func() { upgrade(m) })
	return m.Name + " " + what
}

func upgrade(m *cluster.Member) {
	if m.Old() || m.Holds {
		m.Speaks, m.Holds = version.Latest, false
		m.Kill()
	}
}
