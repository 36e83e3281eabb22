package cluster

import (
	"errors"
	"fmt"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/simdisk"
)

// A memberWatch is a member as its node sees it. It checks what the process says, and how it ends.
type memberWatch struct{ *Member }

func (m memberWatch) Output(value any) {
	switch v := value.(type) {
	case *replica.Status:
		if !m.Second() {
			m.statusChanged(v)
		}
	case replica.Request:
		if m.Second() {
			v.Common().Err = v.Abandoned(replica.ErrSecondCluster)
		} else {
			m.checkRefusal(v)
		}
		if !m.calls.answer(v) {
			m.cluster.Violate(Integrity, "%s answered a request twice", m.Name)
		}
	}
}

func (m memberWatch) statusChanged(s *replica.Status) {
	c, old := m.cluster, m.Status
	m.Status = *s
	if s.Recovered && !old.Recovered {
		if m.Incarnation != 0 && s.Incarnation != m.Incarnation && !m.Damaged && !m.rolledBack {
			c.Violate(NoFalseAlarm, "%s gave up a data directory that nothing had damaged", m.Name)
		}
		m.checkDiskRecovered(s.Incarnation)
		m.checkSecondKept()
		m.Incarnation, m.Damaged = s.Incarnation, false
	}
	if m.seated != s.Incarnation && m.engine != nil && m.engine.status.Membership.IsVoter(s.Incarnation) {
		m.seated = s.Incarnation
	}
	if m.Old() && s.Version > m.Speaks {
		c.Violate(VersionHeld, "%s applied cluster version %d, which its release does not speak", m.Name, s.Version)
	}
	if s.Version > c.version {
		c.checkRise(m.Member)
	}
	if s.Health != old.Health {
		c.checkConflicts(m.Member)
		c.checkDifferences(m.Member)
		c.checkHoldings(m.Member)
	}
	if s.Faults != old.Faults {
		c.checkSuspects(m.Member)
	}
	if m.twin {
		return
	}
	for _, hook := range c.OnStatus {
		hook(m.Member)
	}
}

// checkRise holds the first member that applies a version to every member's consent.
func (c *Cluster) checkRise(first *Member) {
	if c.version = first.Status.Version; c.version > version.V1 {
		first.enter(Raising)
	}
	for _, voter := range first.NamesOf(true) {
		if c.version > version.V1 && !c.Member(voter).willing {
			c.Violate(VersionHeld, "the cluster version rose to %d, though %s has always held it or run the last release", c.version, voter)
		}
	}
}

// countedLogs maps the start of a log line to the path that it reports.
var countedLogs = [][2]string{
	{"took a snapshot", PathSnapshot},
	{"installed a snapshot", PathInstall},
	{"a fetched snapshot is damaged", PathBadSnapshot},
	{"the data directory", PathRepair},
	{"readmitting", PathReadmission},
	{"the cluster version has risen", PathVersionRaised},
	{"a voter has equivocated", PathEquivocation},
	{"a peer sent what no honest one does", PathForgery},
}

func (m memberWatch) Log(line process.Log) {
	c := m.cluster
	m.owed.logged(line)
	for _, counted := range countedLogs {
		if strings.HasPrefix(line.Message, counted[0]) {
			c.Count(counted[1])
			if counted[1] == PathReadmission {
				m.enter(Readmitting)
			}
		}
	}
	if c.Tracer == nil && c.OnLog == nil {
		return
	}
	text := strings.TrimSpace(fmt.Sprintln(append([]any{line.Message}, line.Attrs...)...))
	if c.Trace(sim.Event{Type: "log", Node: m.Label, Text: text}); c.OnLog != nil {
		c.OnLog(m.Label, text)
	}
}

func (m memberWatch) Hangup(reason string) {
	otherCluster := m.cluster.hadSecond && (reason == "it belongs to another cluster" || strings.Contains(reason, "this member was restored"))
	// A blank founder of the old cluster asks to join with the old list. Restored founders
	// that refused each other so would never bootstrap, which Termination reports.
	oldFounder := m.cluster.history.origin.restored && strings.Contains(reason, "another list of initial members")
	if !otherCluster && !oldFounder {
		m.cluster.Violate(NoFalseAlarm, "%s refused an honest peer: %s", m.Name, reason)
	}
}

func (m memberWatch) Ended(err error) {
	c, wasBlank := m.cluster, m.Status.ClusterID == 0
	m.Err, m.Status = err, replica.Status{}
	m.owed.unfinished = nil // it may have been half erased
	switch {
	case errors.Is(err, simdisk.ErrCrashed), errors.Is(err, replica.ErrStopped), m.retired:
	case errors.Is(err, engine.ErrRolledBack) && m.rolledBack:
	case errors.Is(err, simdisk.ErrIO), errors.Is(err, simdisk.ErrFull):
		c.Count(PathDiskHalt)
	case errors.Is(err, replica.ErrDamaged) && m.Damaged:
	case errors.Is(err, replica.ErrSecondCluster) && m.Second():
		m.second.yielded = true
	case errors.Is(err, version.ErrTooNew) && m.Old() && !m.engine.hasRun(): // the real one would notice nothing later
	case errors.Is(err, journal.ErrVersion) && m.Damaged:
	case errors.Is(err, replica.ErrDataLost) && !c.HasQuorum(c.Intact):
	case errors.Is(err, replica.ErrNoWriters) && m.WritersUnsaid && wasBlank:
	case errors.Is(err, replica.ErrMisplaced) && (c.isMisplaced(m.Member) || m.twin && !m.Traitor):
	case errors.Is(err, replica.ErrRemoved) && c.decided.wasRemoved(m.Incarnation):
		c.Count(PathMemberRemoved)
	case m.refusedDatabase(err):
	case errors.Is(err, errDatabaseFault):
	case m.machine.failure != nil:
		c.Violate(SnapshotFidelity, "the state machine of %s failed: %v", m.Name, err)
	default:
		c.Violate(NoFalseAlarm, "%s halted: %v", m.Name, err)
	}
	m.machine.checkViewsAreClosed()
	if m.calls.abandon(); m.twin {
		return
	}
	for _, hook := range c.OnEnd {
		hook(m.Member)
	}
}

func (c *Cluster) isMisplaced(m *Member) bool {
	entry, _ := c.decided.membership.Named(m.Name)
	return entry.Addr != m.Addr
}

// checkConflicts holds a member to seeing no conflict without a fork or a liar.
func (c *Cluster) checkConflicts(m *Member) {
	for _, name := range m.Conflicts() {
		if other := c.Member(name); c.left == nil && !m.hasForgottenVotes() && (other == nil || !other.Traitor && !other.hasForgottenVotes()) {
			c.Violate(NoFalseAlarm, "%s finds a conflict with the history of %s, and there is only one", m.Name, name)
		}
	}
}

// checkDifferences holds a member to finding no difference of results, unless its own or that peer's were garbled.
func (c *Cluster) checkDifferences(m *Member) {
	if m.Status.Diverged && !m.garbled && !c.Kind.Byzantine {
		c.Violate(NoFalseAlarm, "%s takes its results for unsound, and they are those of every sound member", m.Name)
	}
	for _, name := range m.Differing() {
		if !m.garbled && !c.Member(name).garbled {
			c.Violate(NoFalseAlarm, "%s finds that the results of %s differ, and they do not", m.Name, name)
		}
	}
}

// checkSuspects holds a member to accusing none but traitors.
func (c *Cluster) checkSuspects(accuser *Member) {
	for _, s := range accuser.Status.Suspects {
		if m := c.Member(s.Name); (s.Forged > 0 || s.Equivocation != "" && !m.hasForgottenVotes()) && !m.Traitor {
			c.Violate(NoFalseAlarm, "%s accuses %s, who is honest: %+v", accuser.Name, s.Name, s)
		}
	}
}
