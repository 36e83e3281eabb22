package search

import (
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
)

// replace loses a voter's machine for good, and puts another in its place in one of the manual's ways.
func replace(in *injection) string {
	o, dead, all := in.operator, in.target, in.Memberships()
	if in.Cluster.Kind.FixedVoters || !o.mayDestroy(dead) || len(all) != 1 || all[0].Joint() || !all[0].IsVoter(dead.Incarnation) ||
		len(in.Members) >= maxMachines || !o.settled() {
		return ""
	}
	dead.Retire()
	dead.SeemGone()
	newcomer := []replica.Peer{o.startNewcomer(in.Random)}
	name, remove := in.Members[len(in.Members)-1].Name, []string{dead.Name}
	var how string
	switch in.Random.IntN(3) {
	case 0:
		how = "in one step"
		o.pursueChanges(replica.Change{Learners: newcomer}, replica.Change{Voters: newcomer, Remove: remove})
	case 1:
		how = "after its removal"
		o.pursueChanges(replica.Change{Remove: remove}, replica.Change{Candidates: newcomer})
	default:
		how = "which votes before the removal"
		o.pursue(replica.Change{Candidates: newcomer}, func() { o.onceVoting(name, func() { o.pursueChange(replica.Change{Remove: remove}) }) })
	}
	return fmt.Sprintf("%s is lost for good, and replaced by %s, %s", dead.Name, name, how)
}

func (o *operator) pursueChanges(first, second replica.Change) {
	o.pursue(first, func() { o.pursueChange(second) })
}

// onceVoting calls then when the decided membership has a voter of that name.
func (o *operator) onceVoting(name string, then func()) {
	if slices.ContainsFunc(o.Memberships()[0].Voters, func(entry engine.Member) bool { return entry.Name == name }) {
		then()
	} else {
		o.After(100*time.Millisecond, func() { o.onceVoting(name, then) })
	}
}
