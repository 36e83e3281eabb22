package search

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// rarePath is what a fault awaits that goes with any path which the run has seldom taken.
const rarePath = "takes a rare path"

// commonStates follow from faults of most kinds.
var commonStates = []cluster.State{
	cluster.Recovering, cluster.Leaderless, cluster.Electing, cluster.Electing, cluster.Elected, cluster.Elected, cluster.Elected,
	cluster.Snapshotting, cluster.Installing,
}

// statesAfter has, by kind of fault, the states that little else brings about.
var statesAfter = map[string][]cluster.State{
	fault.Membership.Name:     {cluster.Joint, cluster.JointDecided},
	fault.JointPartition.Name: {cluster.Joint, cluster.JointDecided},
	fault.Transfer.Name:       {cluster.Transferring, cluster.Electing},
	fault.Snapshot.Name:       {cluster.Snapshotting},
	fault.Wipe.Name:           {cluster.Installing, cluster.Readmitting, cluster.Joint},
	fault.Rot.Name:            {cluster.Recovering, cluster.Installing, cluster.Readmitting},
	fault.Upgrade.Name:        {cluster.Raising},
}

// aimSome makes some faults, in half of the runs, wait for a state that another is likely to
// bring about, or for a rare path.
func aimSome(random *rand.Rand, faults []fault.Fault) {
	if random.IntN(2) == 0 {
		return
	}
	for i := 1; i < len(faults); i++ {
		switch f := &faults[i]; random.IntN(4) {
		case 0:
			cause := faults[random.IntN(i)]
			states, ok := statesAfter[cause.Kind]
			if !ok {
				states = commonStates
			}
			f.At, f.Awaits = cause.At, string(sim.Pick(random, states))
		case 1:
			f.Awaits = rarePath
		}
	}
}

// awaitMoment inflicts a fault once the moment that it awaits has come.
func (in *injection) awaitMoment(inflict func(*injection) string) {
	spring := func(m *cluster.Member, moment string) {
		// A state may last for one message, or for a round trip and some syncs.
		most := time.Duration(in.Random.IntN(4)) * (in.Network.Latency.Most + in.operator.diskTime.Most)
		in.within(most, func() { in.strike(inflict, m, moment) })
	}
	if in.Awaits == rarePath {
		in.lookout.reserve = append(in.lookout.reserve, func(m *cluster.Member, path string) { spring(m, "takes the path "+path) })
	} else {
		in.lookout.await(cluster.State(in.Awaits), func(m *cluster.Member) { spring(m, in.Awaits) })
	}
}

// strike aims at the member whose moment it is, or at times at another.
func (in *injection) strike(inflict func(*injection) string, m *cluster.Member, moment string) {
	victim := m
	if m.Removed() || in.Random.IntN(4) == 0 {
		victim = sim.Pick(in.Random, in.Present())
	}
	in.against(victim).begin(func(blow *injection) string {
		what := inflict(blow)
		if what != "" {
			what += ", as " + m.Name + " " + moment
		}
		return what
	})
}

// rareCount is how often a run may have taken a path for that to be rare.
const rareCount = 2

// reached spends faults from the reserve, the more the less often the run has taken the path.
func (n *nemesis) reached(path string, at *sim.Node) {
	l := &n.lookout
	spent := min(len(l.reserve), rareCount+1-n.Reached[path])
	if spent <= 0 || at == nil || n.Member(at.Name) == nil {
		return
	}
	for _, strike := range l.reserve[:spent] {
		strike(n.Member(at.Name), path)
	}
	l.reserve = slices.Delete(l.reserve, 0, spent)
}
