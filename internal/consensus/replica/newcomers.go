package replica

import (
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// nameNewcomer gives a learner that was added for an address the name of the node that
// asks to join from there. Until a node has taken the place, a later join request can correct that.
func (a *admission) nameNewcomer(m joinRequest, e envelope) {
	if !a.leads() || m.token != 0 && m.token != a.identity.Bootstrap.Token {
		return
	}
	latest := a.engine.Status().Membership
	if member, ok := unnamedLearner(latest, m.name, e.addr); ok {
		others := without(latest.Learners, member.Name)
		member.Name = m.name
		a.tryMembership(engine.Membership{Voters: latest.Voters, Learners: withMember(others, member)})
	}
}

// unnamedLearner returns the learner that was added for addr, if it could be given this name.
// Any member answers such a node, which may know no address of the leader's.
func unnamedLearner(m engine.Membership, name string, addr process.Address) (engine.Member, bool) {
	i := slices.IndexFunc(m.Learners, func(member engine.Member) bool { return member.ID == 0 && member.Alias != "" && member.Addr == addr })
	if _, taken := m.Named(name); i < 0 || taken || checkPeer(Peer{Name: name, Addr: addr}, engine.Membership{}) != nil {
		return engine.Member{}, false
	}
	return m.Learners[i], true
}

// pollPromotions promotes a learner that was added to vote. The engine refuses
// until it has caught up.
func (a *admission) pollPromotions() {
	if !a.leads() {
		return
	}
	latest := a.status.Membership
	for _, member := range latest.Learners {
		if member.AutoPromote && member.ID != 0 && a.tryMembership(Change{Voters: []Peer{{Name: member.Name}}}.goal(latest)) {
			a.Out.Log(slog.LevelInfo, "promoting a member that has caught up", "name", member.Name)
			return
		}
	}
}
