package replica

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// losses notices when so many voters have lost their data that no leader can be
// elected to readmit them. Waiting in silence would look like a network fault.
type losses struct {
	heard    []presence
	reportAt process.Time // zero while a quorum may be left
}

// A presence is what a recent join request said of its sender.
type presence struct {
	name  string
	id    engine.NodeID
	empty bool
	until process.Time
}

// holdsNothing reports whether this member has neither a vote nor any log.
func (r *Replica) holdsNothing() bool {
	_, listed := r.status.Membership.Find(r.identity.ID)
	return !listed && r.status.Decided == 0
}

func (r *Replica) notePresence(name string, id engine.NodeID, empty bool) {
	l := &r.admission.losses
	l.heard = slices.DeleteFunc(l.heard, func(old presence) bool { return old.name == name || old.until < r.Now })
	if len(l.heard) < engine.MaxMembers {
		l.heard = append(l.heard, presence{name: name, id: id, empty: empty, until: r.Now.Add(4 * r.cfg.ElectionTimeout)})
	}
}

// lastVoters returns the voters as last known. A member that has lost even its
// identity knows only the founders' names.
func (r *Replica) lastVoters() []engine.Member {
	if r.phase == blank && r.identity.MustJoin && !r.cfg.Join {
		return r.listedFounders()
	}
	return r.identity.Known.Voters
}

// checkLosses is called now and then while the member has no leader, or is not listed.
func (r *Replica) checkLosses() {
	r.notePresence(r.identity.Name, r.identity.ID, r.holdsNothing())
	l, voters := &r.admission.losses, r.lastVoters()
	var lost []string
	empty := 0
	for _, p := range l.heard {
		if member, votes := (engine.Membership{Voters: voters}).Named(p.name); votes && member.ID != p.id {
			if lost = append(lost, p.name); p.empty {
				empty++
			}
		}
	}
	slices.Sort(lost)
	names := strings.Join(lost, ", ")
	switch {
	case r.status.Leader != 0 || len(lost) == 0 || len(voters)-len(lost) >= r.trust.quorum(len(voters)):
		l.reportAt = 0
	case l.reportAt == 0:
		l.reportAt = r.Now.Add(8 * r.cfg.ElectionTimeout)
	case r.Now < l.reportAt:
	case empty == len(voters):
		r.halt(fmt.Errorf("%w: no good copy is left on any voter (%s); restore a backup", ErrDataLost, names))
	default:
		l.reportAt = r.Now.Add(40 * r.cfg.ElectionTimeout)
		r.Out.Log(slog.LevelError, "too many voters have lost their data for a leader to be elected; "+
			"keep the directories of the others, which are the only good copies", "lost", names)
	}
}
