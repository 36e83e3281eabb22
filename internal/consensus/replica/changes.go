package replica

import (
	"errors"
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Reconfiguration asks for a change of membership. It is answered once this
// member has applied a membership in which the change is made; so that this is
// not an outdated one, the caller makes a Read first.
//
// The caller's member drives the change, asking the leader for each step in
// turn, so it carries on through a change of leader.
type Reconfiguration struct {
	writeCall
	Change Change

	sendAt process.Time
}

// reconfigurations drives the changes that this member's callers wait for.
type reconfigurations struct {
	*core
	net   *network
	calls []*Reconfiguration
}

func (q *reconfigurations) add(c *Reconfiguration) { q.calls = enlist(q.core, q.calls, c) }

// resendAll makes each change's next step due, once a membership has been applied.
func (q *reconfigurations) resendAll() {
	for _, c := range q.calls {
		c.sendAt = q.Now
	}
}

func (q *reconfigurations) poll() {
	if len(q.calls) == 0 {
		return
	}
	q.settle(q.applied.Membership)
	for _, c := range q.calls {
		if q.status.Leader != 0 && q.Every(q.cfg.HeartbeatInterval, &c.sendAt) {
			c.sent = true
			askLeader(q.net, changeRequest{version: q.applied.Membership.Since, change: c.Change}, q.takeRequest)
		}
	}
}

// settle answers the changes that a decided membership makes or rules out.
func (q *reconfigurations) settle(m engine.Membership) {
	for _, c := range q.calls {
		_, supported := q.engine.(engine.Reconfigurer)
		change := c.Change.named(m)
		switch err := change.check(m); {
		case !supported:
			q.answer(c, NotApplied(fmt.Errorf("engine %s has fixed members: %w", q.cfg.EngineName, errors.ErrUnsupported)))
		case err != nil:
			q.answer(c, c.Abandoned(err))
		case change.madeIn(m):
			q.publish() // so that the caller sees the change in the status
			q.answer(c, nil)
		}
	}
	q.calls = unanswered(q.calls)
}

// A request holds only for the membership that its sender saw, so a delayed
// copy cannot undo a later change.
func (q *reconfigurations) takeRequest(m changeRequest) {
	latest := q.engine.Status().Membership
	if m.change = m.change.named(latest); latest.Since == m.version && m.change.check(latest) == nil && !m.change.madeIn(latest) {
		q.tryMembership(m.change.step(latest))
	}
}
