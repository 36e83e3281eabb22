package replica

import (
	"errors"
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// LeadershipTransfer asks for a change of leader. It is answered once the voter named To
// leads; or, if To is empty, once this member does not.
type LeadershipTransfer struct {
	Call
	To string

	sendAt process.Time
}

var errNoTransferee = errors.New("no other voter can take over")

// leadershipTransfers drives those that this member's callers wait for.
type leadershipTransfers struct {
	*core
	net   *network
	calls []*LeadershipTransfer
}

func (q *leadershipTransfers) add(t *LeadershipTransfer) {
	if t.To == "" && q.phase != running {
		q.answer(t, nil)
	} else {
		q.calls = enlist(q.core, q.calls, t)
	}
}

func (q *leadershipTransfers) poll() {
	for _, t := range q.calls {
		switch transferrer, supported := q.engine.(engine.Transferrer); {
		case t.answered:
		case !supported:
			q.answer(t, fmt.Errorf("engine %s cannot transfer leadership: %w", q.cfg.EngineName, errors.ErrUnsupported))
		case t.To == "":
			q.stepAside(t, transferrer)
		case !q.trust.believesPeers: // or a traitor could ask to be made leader
			q.answer(t, fmt.Errorf("engine %s has a fixed order of succession: %w", q.cfg.EngineName, errors.ErrUnsupported))
		default:
			q.transferTo(t)
		}
	}
	q.calls = unanswered(q.calls)
}

// stepAside waits for the transferee to win, as it may need this member's vote.
func (q *leadershipTransfers) stepAside(t *LeadershipTransfer, transferrer engine.Transferrer) {
	switch began := t.sendAt != 0; {
	case q.leads() && !transferrer.Transfer(q.Now, 0):
		q.answer(t, errNoTransferee)
	case q.leads():
		t.sendAt = process.Never
	case !began || q.status.Leader != 0:
		q.answer(t, nil)
	}
}

func (q *leadershipTransfers) transferTo(t *LeadershipTransfer) {
	switch transferee, votes := (engine.Membership{Voters: q.status.Membership.Voters}).Named(t.To); {
	case !votes:
		q.answer(t, fmt.Errorf("%w: %q is not a voter", ErrInvalidChange, t.To))
	case q.status.Leader == transferee.ID:
		q.publish() // so that the caller sees the transferee in the status
		q.answer(t, nil)
	case q.status.Leader != 0 && q.Every(2*q.cfg.ElectionTimeout, &t.sendAt):
		// Each attempt pauses writes, so they get time between attempts.
		askLeader(q.net, leadershipRequest{epoch: q.status.Epoch, to: transferee.ID}, q.takeRequest)
	}
}

func (q *leadershipTransfers) takeRequest(m leadershipRequest) {
	if transferrer, ok := q.engine.(engine.Transferrer); ok && q.trust.believesPeers && m.epoch == q.engine.Status().Epoch {
		transferrer.Transfer(q.Now, m.to)
	}
}
