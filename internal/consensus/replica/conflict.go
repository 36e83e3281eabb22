package replica

import (
	"errors"
	"fmt"
	"log/slog"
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

func (r *Replica) conflictError() error {
	return fmt.Errorf("its history conflicts with the other voters', and it may be the only member that has some acknowledged writes; "+
		"stop it, move %s away and keep it, and start it again to resync; `synod snapshot recover --from DIR --save FILE` saves a store's data", r.cfg.Dir)
}

// weighConflicts follows a change in the outcome of the comparisons, or in who is about.
func (r *Replica) weighConflicts() {
	h := &r.histories
	var names []string
	disputed := false
	for _, p := range h.peers.Conflicting() {
		if r.isReported(p) {
			names, disputed = append(names, p.Name), disputed || !p.Withdrawn
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); !slices.Equal(names, h.conflicting) {
		h.conflicting, r.health.Outdated = names, true
	}
	if disputed && !h.withdrawn && r.isOutvoted() {
		r.withdraw()
	}
	r.dispute(disputed && !h.withdrawn && r.trust.believesPeers && !r.isBacked())
}

// anyVoters reports whether holds is true of the voters, or of those that are outgoing.
// It is given their number, and that of the others among them that count.
func (r *Replica) anyVoters(counts func(*lineage.Peer) bool, holds func(voters, counted int) bool) bool {
	return slices.ContainsFunc([][]engine.Member{r.status.Membership.Voters, r.status.Membership.Outgoing}, func(voters []engine.Member) bool {
		counted := 0
		for _, v := range voters {
			if !r.trust.same(v.ID, r.identity.ID) && counts(r.peerHistory(v.ID)) {
				counted++
			}
		}
		return len(voters) > 0 && holds(len(voters), counted)
	})
}

func (r *Replica) isOutvoted() bool {
	dissents := func(p *lineage.Peer) bool { return p.Conflicts && !p.Withdrawn }
	return r.anyVoters(dissents, func(voters, dissenters int) bool {
		if !r.trust.believesPeers {
			return dissenters > r.trust.liars(voters)
		}
		return voters-dissenters < r.trust.quorum(voters)
	})
}

// isBacked reports whether this member's history is its leader's, or a quorum's.
func (r *Replica) isBacked() bool {
	peers := &r.histories.peers
	if leader := r.status.Leader; leader != 0 && !r.leads() && peers.Agrees(r.Now, r.peerHistory(leader)) {
		return true
	}
	away := func(p *lineage.Peer) bool { return !peers.Agrees(r.Now, p) }
	return !r.anyVoters(away, func(voters, absent int) bool { return voters-absent < r.trust.quorum(voters) })
}

// dispute keeps the member in quarantine for as long as no quorum has settled a conflict.
func (r *Replica) dispute(open bool) {
	switch q := &r.quarantine; {
	case open && q.dispute == nil:
		q.dispute = errDisputed
		r.Out.Log(slog.LevelError, errDisputed.Error())
		r.refuseWaiting(errDisputed)
	case !open && q.dispute != nil:
		if q.dispute = nil; !r.histories.withdrawn {
			r.Out.Log(slog.LevelInfo, "this member's history is in dispute no longer")
		}
	}
}

// withdraw takes the member out of its cluster. An empty file keeps that for later boots.
// The first release would pass over that file and serve, so it is shut out.
func (r *Replica) withdraw() {
	r.saveQuarantine(datadir.ConflictName(r.identity.ID))
	r.requireVersion(version.V2)
	r.condemnConflicting()
}

func (r *Replica) condemnConflicting() {
	r.histories.withdrawn, r.histories.askAt = true, r.Now
	r.WakeAt(r.Now)
	r.condemn(r.conflictError())
}

// errEvidence halts a member that would otherwise resync, and then remove its old files.
var errEvidence = errors.New("it is kept as it is, since its history conflicts with the other voters'; move it away, and start the member again")
