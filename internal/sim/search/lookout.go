package search

import (
	"slices"

	"github.com/synod/synod/internal/sim/cluster"
)

// A lookout waits for members to enter states of the protocol, or to take rare paths.
type lookout struct {
	waiting []wait
	// reserve has the faults that wait for any rare path, oldest first.
	reserve []func(m *cluster.Member, path string)
}

type wait struct {
	state  cluster.State
	spring func(*cluster.Member)
}

// await calls spring once, when a member next enters the state, under the rules of Cluster.OnState.
func (l *lookout) await(state cluster.State, spring func(*cluster.Member)) {
	l.waiting = append(l.waiting, wait{state, spring})
}

// entered ends the oldest wait for the state. The next is left for the next time, which
// that fault may well bring about.
func (l *lookout) entered(m *cluster.Member, state cluster.State) {
	if i := slices.IndexFunc(l.waiting, func(w wait) bool { return w.state == state }); i >= 0 {
		w := l.waiting[i]
		l.waiting = slices.Delete(l.waiting, i, i+1)
		w.spring(m)
	}
}
