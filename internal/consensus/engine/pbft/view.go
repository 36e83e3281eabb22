package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// viewState is the view that this node is in (§4), and so who the primary is.
type viewState struct {
	replicas *replicas

	number  message.View
	grounds message.Certificate // on which the view before ended, if any
	newView *message.NewView    // that began this view, unless it is an era's first
	// active says that the view has begun, and firstFree is the first slot that
	// earlier views left to it.
	active    bool
	firstFree engine.Slot
}

func (v *viewState) era() message.Era { return v.number.Era() }

func (v *viewState) primary() *peer {
	return v.replicas.voters[v.number.Primary(len(v.replicas.voters))]
}

func (v *viewState) isPrimary() bool {
	return v.replicas.voting && v.primary().place == v.replicas.self
}

// enterEra moves to the first view of the era that follows the log's tip.
func (v *viewState) enterEra(l *log) {
	*v = viewState{replicas: v.replicas, number: eraAfter(l.tip).FirstView(), active: true, firstFree: l.membership.Since + 1}
}

// hasQuorum reports whether a quorum, with this voter, has come this far.
func (v *viewState) hasQuorum() bool {
	return 1+v.replicas.count(func(s *message.Status) bool { return s.Voting && s.View >= v.number }) >= v.replicas.quorum()
}

// isWorking reports whether a quorum is in the view, and f+1 have begun it.
// To ask more would give the primary a say: it could keep f backups out, too few
// to end the view, and then deny having begun, so that nobody sent it a request.
func (v *viewState) isWorking() bool {
	present := v.replicas.count(func(s *message.Status) bool { return s.Voting && s.View == v.number })
	active := v.replicas.count(func(s *message.Status) bool { return s.Active && s.View == v.number })
	if v.replicas.voting {
		if present++; v.active {
			active++
		}
	}
	return present >= v.replicas.quorum() && active >= v.replicas.someHonest()
}
