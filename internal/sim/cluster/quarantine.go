package cluster

import (
	"errors"
	"slices"

	"github.com/synod/synod/internal/consensus/replica"
)

// checkRefusal is given a request as it is answered. A member that refuses a proposal for being in
// quarantine serves nothing. So its status must say so, and no earlier read or proposal may outlast this turn.
func (m *Member) checkRefusal(request replica.Request) {
	if _, proposal := request.(*replica.Proposal); !proposal || !errors.Is(request.Common().Err, replica.ErrQuarantined) {
		return
	}
	c := m.cluster
	if m.Status.Quarantine == nil {
		c.Violate(Quarantined, "%s refused a proposal for being in quarantine, and its status does not say so", m.Name)
	}
	place := slices.IndexFunc(m.calls, func(call *Call) bool { return call.request == request })
	earlier := slices.Clone(m.calls[:max(place, 0)])
	c.After(0, func() {
		if slices.ContainsFunc(earlier, (*Call).awaitsState) {
			c.Violate(Quarantined, "%s is in quarantine, and has left a read or a proposal waiting", m.Name)
		}
	})
}

func (c *Call) awaitsState() bool {
	switch c.request.(type) {
	case *replica.Proposal, *replica.Read:
		return !c.answered
	}
	return false
}
