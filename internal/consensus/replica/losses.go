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
	*core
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
func (c *core) holdsNothing() bool {
	_, listed := c.status.Membership.Find(c.identity.ID)
	return !listed && c.status.Decided == 0
}

func (l *losses) note(name string, id engine.NodeID, empty bool) {
	l.heard = slices.DeleteFunc(l.heard, func(old presence) bool { return old.name == name || old.until < l.Now })
	if len(l.heard) < engine.MaxMembers {
		l.heard = append(l.heard, presence{name: name, id: id, empty: empty, until: l.Now.Add(4 * l.cfg.ElectionTimeout)})
	}
}

// knowsOthers reports whether the last known membership has more than its voters. A learner has a
// copy too, and may have been promoted since, so that the cluster has lost nothing.
func (l *losses) knowsOthers() bool {
	known := l.identity.Known
	return len(known.Learners) > 0 || known.Joint()
}

// check is given the last known voters, now and then while the member has no leader, or is not listed.
func (l *losses) check(voters []engine.Member) {
	l.note(l.identity.Name, l.identity.ID, l.holdsNothing())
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
	case l.status.Leader != 0 || len(lost) == 0 || len(voters)-len(lost) >= l.trust.quorum(len(voters)):
		l.reportAt = 0
	case l.reportAt == 0:
		l.reportAt = l.Now.Add(8 * l.cfg.ElectionTimeout)
	case l.Now < l.reportAt:
	case empty == len(voters) && !l.knowsOthers():
		l.halt(fmt.Errorf("%w: no good copy is left on any voter (%s); restore a backup", ErrDataLost, names))
	default:
		l.reportAt = l.Now.Add(40 * l.cfg.ElectionTimeout)
		l.Out.Log(slog.LevelError, "too many voters have lost their data for a leader to be elected; "+
			"keep the directories of the others, which are the only good copies", "lost", names)
	}
}
