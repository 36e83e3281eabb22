package replica

import (
	"errors"
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Handover asks for a change of leader. It is answered once the voter named To
// leads; or, if To is empty, once this member does not.
type Handover struct {
	Call
	To string

	sendAt process.Time
}

// Abandoned implements Request.
func (*Handover) Abandoned(cause error) error { return cause }

var errNoHeir = errors.New("no other voter can take over")

func (r *Replica) handOver(h *Handover) {
	switch r.handovers = unanswered(r.handovers); {
	case h.To == "" && r.phase != running:
		r.answer(h, nil)
	case len(r.handovers) < maxAdminCalls:
		r.handovers = append(r.handovers, h)
	default:
		r.answer(h, ErrBusy)
	}
}

func (r *Replica) pollHandovers() {
	for _, h := range r.handovers {
		switch transferrer, supported := r.engine.(engine.Transferrer); {
		case h.answered:
		case !supported:
			r.answer(h, fmt.Errorf("engine %s cannot hand over: %w", r.cfg.EngineName, errors.ErrUnsupported))
		case h.To == "":
			r.stepAside(h, transferrer)
		case !r.trust.believesPeers: // or a traitor could ask to be made leader
			r.answer(h, fmt.Errorf("engine %s has a fixed order of succession: %w", r.cfg.EngineName, errors.ErrUnsupported))
		default:
			r.enthrone(h)
		}
	}
	r.handovers = unanswered(r.handovers)
}

// stepAside waits for the heir to win, as it may need this member's vote.
func (r *Replica) stepAside(h *Handover, transferrer engine.Transferrer) {
	switch began := h.sendAt != 0; {
	case r.leads() && !transferrer.Transfer(r.Now, 0):
		r.answer(h, errNoHeir)
	case r.leads():
		h.sendAt = process.Never
	case !began || r.view.Leader != 0:
		r.answer(h, nil)
	}
}

func (r *Replica) enthrone(h *Handover) {
	switch heir, votes := (engine.Membership{Voters: r.view.Membership.Voters}).Named(h.To); {
	case !votes:
		r.answer(h, fmt.Errorf("%w: %q is not a voter", ErrInvalidChange, h.To))
	case r.view.Leader == heir.ID:
		r.publish() // so that the caller sees the heir in the status
		r.answer(h, nil)
	case r.view.Leader != 0 && r.Due(h.sendAt):
		// Each attempt pauses writes, so they get time between attempts.
		h.sendAt = r.Now.Add(2 * r.cfg.ElectionTimeout)
		r.WakeAt(h.sendAt)
		r.askLeader(handoverRequest{epoch: r.view.Epoch, to: heir.ID})
	}
}

func (m handoverRequest) handle(r *Replica, _ envelope) error {
	if transferrer, ok := r.engine.(engine.Transferrer); ok && r.trust.believesPeers && m.epoch == r.engine.Status().Epoch {
		transferrer.Transfer(r.Now, m.to)
	}
	return nil
}
