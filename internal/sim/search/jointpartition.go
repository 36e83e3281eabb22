package search

import (
	"fmt"
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// jointPartition cuts the old voters off from the new during the next change of voters. Few
// changes leave each side a majority of its own, so it starts one that does, if it may.
func jointPartition(in *injection) string {
	if in.Cluster.Kind.FixedVoters {
		return ""
	}
	state := sim.Pick(in.Random, []cluster.State{cluster.Joint, cluster.Joint, cluster.JointDecided})
	in.lookout.await(state, func(leader *cluster.Member) {
		blow := in.against(leader)
		blow.Length += 3 * in.ElectionTimeout // time enough to elect another
		blow.begin(splitVoters)
	})
	what := "the old voters will be cut off from the new when a member " + string(state)
	if in.allows(fault.Membership) {
		what += shiftMajority(in)
	}
	return what
}

// shiftMajority starts a change after which the leader and some newcomers are a majority.
func shiftMajority(in *injection) string {
	leader := in.Leader()
	if leader == nil || in.InDoubt || !in.operator.settled() {
		return ""
	}
	present, newcomers := in.Memberships()[0], 1+in.Random.IntN(2)
	if len(present.Voters)+len(present.Learners)+newcomers > MaxNodes || len(in.Members)+newcomers > maxMachines {
		return ""
	}
	var change replica.Change
	for range newcomers {
		change.Voters = append(change.Voters, in.operator.startNewcomer(in.Random))
	}
	others := slices.DeleteFunc(slices.Clone(present.Voters), func(v engine.Member) bool { return v.Name == leader.Name })
	sim.Shuffle(in.Random, others)
	for _, v := range others[min(newcomers, len(others)):] {
		change.Remove = append(change.Remove, v.Name)
	}
	in.operator.pursueChange(change)
	return fmt.Sprintf("; the voters %v are added, and %v removed", peerNames(change.Voters), change.Remove)
}

// splitVoters leaves the target with the members that are no old voters, and with those
// new voters that a majority of the old can do without.
func splitVoters(in *injection) string {
	all := in.Memberships()
	joint := all[len(all)-1]
	if !joint.Joint() {
		return ""
	}
	var old []*cluster.Member
	spare := (len(joint.Outgoing)-1)/2 - 1 // the target is one
	for _, v := range joint.Outgoing {
		switch m := in.Member(v.Name); {
		case m == in.target:
		case spare > 0 && engine.Includes(joint.Voters, v.ID):
			spare--
		default:
			old = append(old, m)
		}
	}
	if len(old) == 0 {
		return ""
	}
	in.Count(cluster.PathJointPartition)
	if in.allows(fault.Rumour) && in.Random.IntN(2) == 0 {
		in.within(in.ElectionTimeout/5, in.target.SeemGone) // the old voters then elect another while it still leads
	}
	return in.separate(in.except(old...), old)
}
