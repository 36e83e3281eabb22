package replica

import (
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// nameNewcomer gives a seat that was made for an address the name of the node that
// knocks from there. Until a node has taken the seat, a later knock can correct that.
func (r *Replica) nameNewcomer(m knock, e envelope) {
	if r.phase != running || !r.leads() || m.token != 0 && m.token != r.identity.Bootstrap.Token {
		return
	}
	latest := r.engine.Status().Membership
	if seat, ok := openSeat(latest, m.name, e.addr); ok {
		others := without(latest.Learners, seat.Name)
		seat.Name = m.name
		r.tryMembership(engine.Membership{Voters: latest.Voters, Learners: withMember(others, seat)})
	}
}

// openSeat returns the seat that was made for addr, if it could be given this name.
// Any member welcomes such a node, which may know no address of the leader's.
func openSeat(m engine.Membership, name string, addr process.Address) (engine.Member, bool) {
	i := slices.IndexFunc(m.Learners, func(seat engine.Member) bool { return seat.ID == 0 && seat.Alias != "" && seat.Addr == addr })
	if _, taken := m.Named(name); i < 0 || taken || checkPeer(Peer{Name: name, Addr: addr}, engine.Membership{}) != nil {
		return engine.Member{}, false
	}
	return m.Learners[i], true
}

// pollCandidates promotes a learner that was added to vote. The engine refuses
// until it has caught up.
func (r *Replica) pollCandidates() {
	if !r.leads() {
		return
	}
	latest := r.view.Membership
	for _, seat := range latest.Learners {
		if seat.Candidate && seat.ID != 0 && r.tryMembership(Change{Voters: []Peer{{Name: seat.Name}}}.goal(latest)) {
			r.Out.Log(slog.LevelInfo, "promoting a member that has caught up", "name", seat.Name)
			return
		}
	}
}
