package member

import (
	"time"

	"github.com/synod/synod/internal/kv/maintenance"
	"github.com/synod/synod/internal/kv/store"
)

// A CorruptionCheck tells how the members' states compared, as far as this member has
// applied the log. Members are given by name.
type CorruptionCheck struct {
	// Applies is false where there is nothing to tell: in a cluster of one, and
	// under an engine that expects lies.
	Applies bool
	// AgreedAt and AgreedRevision are of the last check in which every
	// member reported, and all agreed. They are zero if there has been none.
	AgreedAt       time.Time
	AgreedRevision int64
	// BeganAt is of the latest check, which may be under way. Silent has
	// the members that have not reported in it, and Differing the outvoted.
	BeganAt           time.Time
	Silent, Differing []string
}

// CorruptionCheck returns what is known of the members' agreement. It takes the node's lock.
func (m *Member) CorruptionCheck() CorruptionCheck {
	var check store.CorruptionCheck
	m.Node.ReadLocal(func() { check = m.store.Peek().CorruptionCheck() })
	return CorruptionCheck{
		Applies:  maintenance.ChecksCorruption(m.Port()) && len(m.Node.Status().Members) > 1,
		AgreedAt: maintenance.TimeOf(check.Agreed), AgreedRevision: check.Agreed.Revision, BeganAt: maintenance.TimeOf(check.Began),
		Silent: maintenance.Found(m.Port(), check, store.Silent), Differing: maintenance.Found(m.Port(), check, store.Differs),
	}
}
