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

// Abandoned implements Request.
func (*LeadershipTransfer) Abandoned(cause error) error { return cause }

var errNoTransferee = errors.New("no other voter can take over")

func (r *Replica) transferLeadership(h *LeadershipTransfer) {
	switch r.leadershipTransfers = unanswered(r.leadershipTransfers); {
	case h.To == "" && r.phase != running:
		r.answer(h, nil)
	case len(r.leadershipTransfers) < maxAdminCalls:
		r.leadershipTransfers = append(r.leadershipTransfers, h)
	default:
		r.answer(h, ErrBusy)
	}
}

func (r *Replica) pollLeadershipTransfers() {
	for _, h := range r.leadershipTransfers {
		switch transferrer, supported := r.engine.(engine.Transferrer); {
		case h.answered:
		case !supported:
			r.answer(h, fmt.Errorf("engine %s cannot transfer leadership: %w", r.cfg.EngineName, errors.ErrUnsupported))
		case h.To == "":
			r.stepAside(h, transferrer)
		case !r.trust.believesPeers: // or a traitor could ask to be made leader
			r.answer(h, fmt.Errorf("engine %s has a fixed order of succession: %w", r.cfg.EngineName, errors.ErrUnsupported))
		default:
			r.transferTo(h)
		}
	}
	r.leadershipTransfers = unanswered(r.leadershipTransfers)
}

// stepAside waits for the transferee to win, as it may need this member's vote.
func (r *Replica) stepAside(h *LeadershipTransfer, transferrer engine.Transferrer) {
	switch began := h.sendAt != 0; {
	case r.leads() && !transferrer.Transfer(r.Now, 0):
		r.answer(h, errNoTransferee)
	case r.leads():
		h.sendAt = process.Never
	case !began || r.status.Leader != 0:
		r.answer(h, nil)
	}
}

func (r *Replica) transferTo(h *LeadershipTransfer) {
	switch transferee, votes := (engine.Membership{Voters: r.status.Membership.Voters}).Named(h.To); {
	case !votes:
		r.answer(h, fmt.Errorf("%w: %q is not a voter", ErrInvalidChange, h.To))
	case r.status.Leader == transferee.ID:
		r.publish() // so that the caller sees the transferee in the status
		r.answer(h, nil)
	case r.status.Leader != 0 && r.Every(2*r.cfg.ElectionTimeout, &h.sendAt):
		// Each attempt pauses writes, so they get time between attempts.
		r.askLeader(leadershipRequest{epoch: r.status.Epoch, to: transferee.ID})
	}
}

func (m leadershipRequest) handle(r *Replica, _ envelope) error {
	if transferrer, ok := r.engine.(engine.Transferrer); ok && r.trust.believesPeers && m.epoch == r.engine.Status().Epoch {
		transferrer.Transfer(r.Now, m.to)
	}
	return nil
}
