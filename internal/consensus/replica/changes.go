package replica

import (
	"errors"
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// maxAdminCalls bounds the unanswered Reconfigurations, and the LeadershipTransfers.
const maxAdminCalls = 16

// A Reconfiguration asks for a change of membership. It is answered once this
// member has applied a membership in which the change is made; so that this is
// not an outdated one, the caller makes a Read first.
//
// The caller's member drives the change, asking the leader for each step in
// turn, so it carries on through a change of leader.
type Reconfiguration struct {
	Call
	Change Change

	sendAt process.Time
	sent   bool
}

// Abandoned implements Request.
func (c *Reconfiguration) Abandoned(cause error) error {
	if c.sent {
		return OutcomeUnknown(cause)
	}
	return NotApplied(cause)
}

func (r *Replica) reconfigure(c *Reconfiguration) {
	if r.changes = unanswered(r.changes); len(r.changes) < maxAdminCalls {
		r.changes = append(r.changes, c)
	} else {
		r.answer(c, NotApplied(ErrBusy))
	}
}

func (r *Replica) pollChanges() {
	if len(r.changes) == 0 {
		return
	}
	applied := r.applying.membership
	r.settleChanges(applied)
	for _, c := range r.changes {
		if r.status.Leader != 0 && r.Every(r.cfg.HeartbeatInterval, &c.sendAt) {
			c.sent = true
			r.askLeader(changeRequest{version: applied.Since, change: c.Change})
		}
	}
}

// settleChanges answers the changes that a decided membership makes or rules out.
func (r *Replica) settleChanges(m engine.Membership) {
	_, supported := r.engine.(engine.Reconfigurer)
	for _, c := range r.changes {
		change := c.Change.named(m)
		switch err := change.check(m); {
		case !supported:
			r.answer(c, NotApplied(fmt.Errorf("engine %s has fixed members: %w", r.cfg.EngineName, errors.ErrUnsupported)))
		case err != nil:
			r.answer(c, c.Abandoned(err))
		case change.madeIn(m):
			r.publish() // so that the caller sees the change in the status
			r.answer(c, nil)
		}
	}
	r.changes = unanswered(r.changes)
}

// A request holds only for the membership that its sender saw, so a delayed
// copy cannot undo a later change.
func (m changeRequest) handle(r *Replica, _ envelope) error {
	latest := r.engine.Status().Membership
	if m.change = m.change.named(latest); latest.Since == m.version && m.change.check(latest) == nil && !m.change.madeIn(latest) {
		r.tryMembership(m.change.step(latest))
	}
	return nil
}
