package apply

import (
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
)

// signers says what the signatures on a cluster's bundles prove. It is zero if they have none.
type signers struct {
	cluster uint64
	named   bool // only the writers that the founders named have their commands decided
}

// ProveOrigins has the machine told who proposed each command. It is for a cluster whose
// bundles are signed, and is called before anything is applied.
func (s *State) ProveOrigins(cluster uint64, writersAreNamed bool) {
	s.signers = signers{cluster, writersAreNamed}
}

func (s *State) originOf(u Bundle) machine.Origin {
	if s.signers.cluster == 0 {
		return machine.Origin{}
	}
	by, voters := machine.Origin{Cluster: s.signers.cluster, Node: uint64(u.Origin.NameHash())}, s.membership.Voters
	if s.signers.named {
		by.Quorum = 1
	} else if slices.ContainsFunc(voters, func(m engine.Member) bool { return m.ID.SameName(u.Origin) }) {
		by.Quorum = engine.Tolerated(len(voters)) + 1
	}
	return by
}
