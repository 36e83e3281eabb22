package script

import (
	"bytes"
	"slices"
	"strings"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/sim/cluster"
)

// fork finds the last slot that any of the other members knows to be decided, going by
// its backup if that was put back.
func (r *run) fork(w *words) {
	var holders []*cluster.Member
	if !w.skip("none") {
		holders = r.who(w.next())
	}
	var after engine.Slot
	for _, m := range r.Members {
		switch b := r.notesOf(m.Name).backup; {
		case slices.Contains(holders, m):
		case holders == nil && m.Known() == r.Decided() && (b == nil || !b.putBack): // its disk must not know
		case b != nil && b.putBack:
			after = max(after, b.known)
		default:
			after = max(after, m.Known())
		}
	}
	if after >= r.Decided() {
		failf("the other members have forgotten nothing")
	}
	r.Fork(after, holders)
}

func conflicts(m *cluster.Member) []string {
	if m.Status.Health == nil {
		return nil
	}
	return m.Status.Health.Conflicts
}

func hasCopy(data []byte) group {
	return func(m *cluster.Member) bool {
		return slices.ContainsFunc(m.Disk.Names(), func(name string) bool {
			return strings.HasPrefix(name, "replaced-") && bytes.Contains(m.Disk.Contents(name), data)
		})
	}
}
