package search

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// A cast has the members by their parts in a fork. The rolled are a quorum with either of the others.
type cast struct{ absent, rolled, holders []*cluster.Member }

func (r *rollback) cast(voters []*cluster.Member, spare int) (c cast) {
	absent, holders := 1+r.Random.IntN(spare), 1+r.Random.IntN(spare)
	c = cast{absent: slices.Clone(voters[:absent]), holders: slices.Clone(voters[absent:][:holders]), rolled: voters[absent+holders:]}
	for _, m := range r.except(voters...) {
		side := sim.Pick(r.Random, []*[]*cluster.Member{&c.absent, &c.holders})
		*side = append(*side, m)
	}
	return c
}

// A departure is what befalls a member as it is cut off.
type departure int

const (
	runsOn departure = iota
	losesPower
	isKilled
	isShutDown
)

// A plot says how a fork comes about. Each way leaves the sides other traces to tell it by.
type plot struct {
	absent, holders []departure // are drawn from
	// stopped says that the copies are made during a stop, after which both sides must hold an election.
	stopped bool
	// writes or slots, unless zero, is how many the holders' side gets through.
	writes int
	slots  engine.Slot
	// absentLeads hands the other side to a member that was absent, which seldom wins an election.
	absentLeads bool
}

var (
	anyDeparture = []departure{runsOn, losesPower, isKilled, isShutDown, isShutDown}
	crashes      = []departure{losesPower, isKilled}

	plots = []plot{
		{absent: anyDeparture, holders: anyDeparture},
		{absent: anyDeparture, holders: anyDeparture, stopped: true},
		// The sides agreed when they last met, and nothing has restarted them.
		{absent: []departure{runsOn}, holders: []departure{runsOn}, absentLeads: true},
		// No holder's disk says that anything of its side is decided.
		{absent: anyDeparture, holders: crashes, writes: 1},
		// Nor does it here, and each side has a reign of the same number.
		{absent: anyDeparture, holders: crashes, stopped: true, slots: 2},
	}
)

// An exile is a member that is cut off from every other, and may be down too.
type exile struct {
	*cluster.Member
	cut, down *injection
	// applied is how far it had come when it was stopped cleanly, if it was.
	applied engine.Slot
}

func (r *rollback) exileAll(members []*cluster.Member, ways []departure) []exile {
	return lists.Map(members, func(m *cluster.Member) exile { return r.exile(m, sim.Pick(r.Random, ways)) })
}

func (r *rollback) exile(m *cluster.Member, how departure) exile {
	e := exile{Member: m, cut: r.against(m), down: r.against(m)}
	what := e.cut.separate([]*cluster.Member{m}, r.except(m))
	switch how {
	case runsOn:
	case losesPower:
		what += ", and " + cutPower(e.down)
	case isKilled:
		what += ", and " + crash(e.down)
	case isShutDown:
		what += ", and shut down"
		applied := m.Status.Applied
		e.down.keepDown(m)
		if r.shutDown(m); errors.Is(m.Err, replica.ErrStopped) {
			e.applied = applied
		}
	}
	r.tell(what)
	return e
}

// fork has the rolled acknowledge writes with the holders, forget them, and go on with the absent.
// That side then has a sound history of its own, in which the holders crashed when the copies were made.
func (r *rollback) fork(c cast, p plot) {
	absent := r.exileAll(c.absent, p.absent)
	r.Run(drainTime)
	copies, shared := r.copyDirectories(c.rolled, p.stopped), r.Decided()
	ends, last := r.drawEnding(), shared+p.slots
	if p.writes > 0 {
		ends = afterWrites(p.writes)
	} else if p.slots > 0 {
		ends = func(int) bool { return r.Decided() >= last }
	}
	r.act(r.except(c.absent...), ends)

	down := r.against(nil)
	for _, m := range c.rolled {
		down.keepDown(m)
		m.Kill()
	}
	holders := r.exileAll(c.holders, p.holders)
	r.Run(drainTime)
	if r.Violation != nil {
		return
	}
	meetAt := r.Now() + silence*r.ElectionTimeout
	for _, m := range c.absent {
		shared = max(shared, m.Known())
	}
	r.Fork(shared, c.holders)
	r.putBack(c.rolled, copies)
	down.Undo()
	for _, e := range absent {
		e.down.Undo()
		e.cut.Undo()
	}
	rest := r.except(c.holders...)
	r.act(rest, r.drawEnding())
	r.catchUp(rest)
	if r.Random.IntN(2) == 0 {
		for _, m := range rest {
			m.Snapshot(time.Second, func(error) {})
		}
	}
	if p.absentLeads {
		c.absent[0].TransferLeadership(c.absent[0].Name, time.Second, func(error) {})
	}
	r.Run(max(meetAt-r.Now(), drainTime))
	r.reunite(holders, c)
}

// reunite brings the holders back. Those that know of the fork meet the rest under faults, and are then
// given the operator's way out.
func (r *rollback) reunite(holders []exile, c cast) {
	rest := r.except(c.holders...)
	holders = slices.DeleteFunc(holders, func(e exile) bool { return r.Violation != nil || !r.knowsOfFork(e, c) })
	for _, e := range holders {
		e.cut.Undo()
		r.forbidFollowing(e.Member)
		r.forbidForgetting(e.Member, rest)
		// Its clients come back too, and are left waiting until it is in quarantine.
		e.Propose(r.NewProbe(), 0, func([]byte, error) {})
		e.Read(0, func(error) {})
		r.tell(e.Name + " comes back, with writes that the others lack")
	}
	r.act(rest, afterWrites(50))
	for _, e := range holders {
		r.demandQuarantine(e.Member, rest)
	}
	for _, e := range holders {
		r.followWayOut(e.Member, c.rolled[0])
	}
}

// forbidFollowing lets a holder hear of no leader until it is wiped, as it may take no frame of the other
// side's log. Where voters may lie, a member names its leader without having heard from it.
func (r *rollback) forbidFollowing(holder *cluster.Member) {
	incarnation, last := holder.Incarnation, holder.Status.Leader
	r.OnStatus = append(r.OnStatus, func(m *cluster.Member) {
		if s := m.Status; s.Incarnation == incarnation && !r.Cluster.Kind.Byzantine && s.Leader != last && s.Leader.Name != "" {
			r.Violate(cluster.ForkNoticed, "%s takes %s for its leader, though their histories conflict", m.Name, s.Leader.Name)
		}
	})
}

// forbidForgetting requires each of the rest that reports a conflict with the holder to go on doing so, until
// either restarts. The holder's answers may find no fault, as its history may be too short to show one.
func (r *rollback) forbidForgetting(holder *cluster.Member, rest []*cluster.Member) {
	type boots struct{ own, holders time.Duration } // by when each began
	incarnation, reportedIn := holder.Incarnation, map[*cluster.Member]boots{}
	r.OnStatus = append(r.OnStatus, func(m *cluster.Member) {
		switch present := (boots{m.StartedAt, holder.StartedAt}); {
		case holder.Incarnation != incarnation || holder.Observer || m.Observer || !slices.Contains(rest, m):
		case slices.Contains(m.Conflicts(), holder.Name):
			reportedIn[m] = present
		case reportedIn[m] == present:
			r.Violate(cluster.ForkNoticed, "%s has ceased to report its conflict with %s", m.Name, holder.Name)
		}
	})
}

// knowsOfFork starts a holder, still cut off, to see what its disk says. Unless that is
// enough to be sure of noticing the fork, it brings the holder back, and returns false.
func (r *rollback) knowsOfFork(e exile, c cast) bool {
	m := e.Member
	e.down.Undo()
	r.await(cluster.Termination, m.Name+" does not recover", func() bool { return m.Status.Recovered && m.Status.Applied == m.Known() })
	if m.Known() < e.applied {
		r.Violate(cluster.ForkNoticed, "%s had applied slot %d when it was stopped, and takes only %d to be decided", m.Name, e.applied, m.Known())
	}
	telltale := func(command *cluster.Command) bool {
		_, applied := command.Result()
		return !applied && r.through[command] != nil && !slices.Contains(c.absent, r.through[command])
	}
	switch {
	case r.Violation != nil:
	case m.Rejoin():
		r.returnUnknowing(e)
	case r.Cluster.Kind.Byzantine && !slices.ContainsFunc(m.Applied(), telltale):
		// With no election, only a session that stopped writing is sure to show a fork: see package lineage.
		m.Wipe()
		e.cut.Undo()
	default:
		return true
	}
	return false
}

// returnUnknowing lets a member back that does not know its last writes to be decided. If it takes the
// others' history, it must keep a copy of each acknowledged write that it has lost by that.
func (r *rollback) returnUnknowing(e exile) {
	m := e.Member
	held := r.recoverAlone(m)
	e.cut.Undo()
	r.tell(m.Name + " comes back, and knows of no decided write that the others lack")
	r.Count(PathForkUnknown)
	if r.serveOrWithdraw(m); m.Withdrawn() {
		m.Wipe()
		return
	}
	r.Run(drainTime)
	copies := lists.Filter(m.Disk.Names(), func(name string) bool { return strings.HasPrefix(name, "replaced-") })
	for _, lost := range r.Forgotten() {
		if held.Holds(lost) && !slices.ContainsFunc(copies, func(name string) bool { return bytes.Contains(m.Disk.Contents(name), lost.Data) }) {
			r.Violate(cluster.ForkNoticed, "%s held the acknowledged %v, and has given it up without keeping a copy", m.Name, lost)
		}
	}
}

func (r *rollback) recoverAlone(m *cluster.Member) *cluster.Legacy {
	held, _, err := r.Recover([]*cluster.Member{m}, r.NewMachine)
	if err != nil {
		r.Violate(cluster.ForkNoticed, "the directory of %s cannot be recovered: %v", m.Name, err)
		return new(cluster.Legacy)
	}
	return held
}

// demandQuarantine requires both sides to say that they conflict, and the holder to serve nothing.
func (r *rollback) demandQuarantine(m *cluster.Member, rest []*cluster.Member) {
	r.await(cluster.ForkNoticed, m.Name+" has not withdrawn", func() bool {
		return m.Withdrawn() && errors.Is(m.Status.Quarantine, replica.ErrQuarantined) && len(m.Conflicts()) > 0
	})
	for _, other := range rest {
		r.await(cluster.ForkNoticed, fmt.Sprintf("%s reports no conflict with %s", other.Name, m.Name), func() bool {
			return m.Observer || other.Observer || slices.Contains(other.Conflicts(), m.Name)
		})
	}
	r.catchUp(rest)
	r.Count(PathForkNoticed)
}

// followWayOut takes the manual's steps with a member in quarantine: it saves what that holds, and has it resync.
func (r *rollback) followWayOut(m, other *cluster.Member) {
	if r.Violation != nil {
		return
	}
	alone := r.against(m)
	defer alone.Undo()
	alone.separate([]*cluster.Member{m}, r.except(m))
	r.await(cluster.Termination, m.Name+" does not recover", func() bool { return m.Status.Recovered })
	applied := m.Applied()
	r.shutDown(m)
	r.await(cluster.Termination, m.Name+" does not recover", func() bool { return m.Status.Recovered })
	if !errors.Is(m.Status.Quarantine, replica.ErrQuarantined) {
		r.Violate(cluster.ForkNoticed, "%s is out of quarantine after a restart", m.Name)
	}
	held := r.recoverAlone(m)
	if lost, found := lists.Find(applied, func(command *cluster.Command) bool { return !held.Holds(command) }); found {
		r.Violate(cluster.ForkNoticed, "the directory of %s has lost %v in quarantine", m.Name, lost)
	}
	if _, _, err := r.Recover([]*cluster.Member{m, other}, r.NewMachine); err == nil {
		r.Violate(cluster.ForkNoticed, "a recovery has merged the conflicting histories of %s and %s", m.Name, other.Name)
	}
	m.Wipe()
	r.tell(m.Name + " is saved, and starts again on an empty directory")
}
