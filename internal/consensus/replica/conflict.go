package replica

import (
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/lineage"
)

// When histories conflict, the side with a quorum goes on, and nothing says that it is
// the better one. So a member on the other side keeps all that it has.
//
// No one node's word stops a member that has a quorum. It withdraws for good only before so many
// voters that no quorum is left for it, or if voters may lie, before more than may.

var errDisputed = fmt.Errorf("%w: its history conflicts with another node's, and no quorum says which goes on; "+
	"bring back the voters that are down, and empty no data directory before it is saved", ErrQuarantined)

// weighConflicts follows a change in the outcome of the comparisons, or in who is about.
func (h *histories) weighConflicts() {
	var names []string
	disputed := false
	for _, p := range h.peers.All() {
		if p.Conflicts && h.isReported(p) {
			names, disputed = append(names, p.Name), disputed || !p.Withdrawn
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); !slices.Equal(names, h.conflicting) {
		h.conflicting, h.health.Outdated = names, true
	}
	if disputed && !h.withdrawn && h.isOutvoted() {
		h.withdraw()
	}
	h.quarantine.setDispute(disputed && !h.withdrawn && h.trust.believesPeers && !h.isBacked(), h.withdrawn)
}

// anyVoters reports whether holds is true of the voters, or of those that are outgoing.
// It is given their number, and that of the others among them that count.
func (h *histories) anyVoters(counts func(*lineage.Peer) bool, holds func(voters, counted int) bool) bool {
	return slices.ContainsFunc([][]engine.Member{h.status.Membership.Voters, h.status.Membership.Outgoing}, func(voters []engine.Member) bool {
		counted := 0
		for _, v := range voters {
			if !h.trust.same(v.ID, h.identity.ID) && counts(h.peer(v.ID)) {
				counted++
			}
		}
		return len(voters) > 0 && holds(len(voters), counted)
	})
}

func (h *histories) isOutvoted() bool {
	dissents := func(p *lineage.Peer) bool { return p.Conflicts && !p.Withdrawn }
	return h.anyVoters(dissents, func(voters, dissenters int) bool {
		if !h.trust.believesPeers {
			return dissenters > h.trust.liars(voters)
		}
		return voters-dissenters < h.trust.quorum(voters)
	})
}

// isBacked reports whether this member's history is its leader's, or a quorum's.
func (h *histories) isBacked() bool {
	if leader := h.status.Leader; leader != 0 && !h.leads() && h.peers.Agrees(h.Now, h.peer(leader)) {
		return true
	}
	away := func(p *lineage.Peer) bool { return !h.peers.Agrees(h.Now, p) }
	return !h.anyVoters(away, func(voters, absent int) bool { return voters-absent < h.trust.quorum(voters) })
}

// withdraw takes the member out of its cluster. An empty file keeps that for later boots.
// The first release would pass over that file and serve, so it is shut out.
func (h *histories) withdraw() {
	h.quarantine.save(datadir.ConflictName(h.identity.ID))
	h.requireVersion(version.V2)
	h.condemnConflicting()
}

func (h *histories) condemnConflicting() {
	h.withdrawn, h.askAt = true, h.Now
	h.WakeAt(h.Now)
	h.quarantine.condemn(fmt.Errorf("its history conflicts with the other voters', and it may be the only member that has some acknowledged writes; "+
		"stop it, move %s away and keep it, and start it again to resync; `synod snapshot recover --from DIR --save FILE` saves a store's data", h.cfg.Dir))
}

// keptAsEvidence is why a member halts that would otherwise resync, and then remove its old files.
const keptAsEvidence = "it is kept as it is, since its history conflicts with the other voters'; move it away, and start the member again"
