package cluster

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/offline"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// PathWholeRecovery counts the recoveries that must have every acknowledged command.
const PathWholeRecovery = "recovered-from-every-quorum"

// A Legacy is a state that a cluster may leave to a successor, with the steps that made it.
type Legacy struct {
	// State is the machine's snapshot, or for a dated Seed what its Found reads.
	State []byte
	Seed  datadir.Seed

	recovered bool
	steps     []step
	results   map[*Command][]byte // of each command in those steps
}

// Commands returns those that made the state, in order.
func (l *Legacy) Commands() []*Command { return commandsOf(l.steps) }

func commandsOf(steps []step) []*Command {
	return slices.DeleteFunc(lists.Map(steps, func(s step) *Command { return s.command }), func(c *Command) bool { return c == nil })
}

// Holds reports whether a command is among those that made the state.
func (l *Legacy) Holds(command *Command) bool {
	_, held := l.results[command]
	return held
}

// Remembered returns the commands that a successor must know by their request ids.
// A backup has none.
func (l *Legacy) Remembered() []*Command {
	if !l.recovered {
		return nil
	}
	return lists.Filter(l.Commands(), func(c *Command) bool { return c.id != "" })
}

// beginWith makes these steps all that it holds.
func (l *Legacy) beginWith(steps []step) {
	l.steps, l.results = slices.Clone(steps), make(map[*Command][]byte, len(steps))
	for _, command := range commandsOf(steps) {
		l.results[command] = command.result
	}
}

// Save returns the present state of a running member.
func (m *Member) Save() (*Legacy, error) {
	state, err := Written(m.machine.Freeze())
	if err != nil {
		return nil, err
	}
	l := &Legacy{State: state[countSize:], Seed: datadir.Seed{Time: m.cluster.LogTime()}}
	l.beginWith(m.steps()[:m.machine.steps])
	return l, nil
}

// countSize is that of the count of steps in front of a machine's snapshot.
const countSize = 8

// HoldsData reports whether the member's directory is an undamaged one that has run in this cluster.
func (m *Member) HoldsData() bool {
	return m.engine != nil && m.engine.self == m.Incarnation && !m.Damaged && !m.Second()
}

// Recover runs the offline recovery on copies of some members' disks, with machines that
// newMachine makes. Those of running members are copied as after a kill or a power cut.
//
// No acknowledged command may be lost that one of them has in its true entry, unless the
// recovery says that it left so many out. If the other voters are no quorum, none may be lost at all.
func (c *Cluster) Recover(survivors []*Member, newMachine func() machine.StateMachine) (*Legacy, offline.Recovered, error) {
	disks := lists.Map(survivors, func(m *Member) offline.Survivor {
		disk := m.CopyDirectory().disk
		if m.Running() && c.Rand.IntN(2) == 0 {
			disk.PowerCut()
		}
		return offline.Survivor{Dir: m.Name, Disk: disk, Limits: c.Limits.Tables}
	})
	read := func(disks []offline.Survivor) (*Legacy, offline.Recovered, error) {
		return (&recovery{cluster: c, inner: newMachine(), past: survivors[0].steps()}).read(disks)
	}
	l, found, err := read(disks)
	if err != nil {
		return nil, found, err
	}
	if c.meetEveryQuorum(survivors) {
		c.Count(PathWholeRecovery)
		c.checkNothingLost(l)
		c.checkTimesKept(l)
	}
	if w, ok := c.watch.(*paxosWatch); ok {
		w.checkNoDeadBallot(l, found.Decided)
	}
	var lost []*Command
	for i := 0; len(disks) > 1 && i < len(disks); i++ {
		alone, own, err := read(disks[i : i+1])
		if err != nil {
			continue // it has only the end of a log
		}
		for _, s := range alone.steps {
			if c.ranAcknowledgedEntry(s, own.Decided) && !l.Holds(s.command) && !slices.Contains(lost, s.command) {
				lost = append(lost, s.command)
			}
		}
	}
	if len(lost) > found.Superseded {
		c.Violate(Durability, "a recovery lacks %v, which a survivor holds, and owns up to %d commands", lost, found.Superseded)
	}
	return l, found, nil
}

// meetEveryQuorum reports whether one of the survivors has had a part in deciding the last
// acknowledged slot, and every other since the membership changed.
func (c *Cluster) meetEveryQuorum(survivors []*Member) bool {
	all, acknowledged := c.Memberships(), c.history.steps[c.history.origin.steps:c.history.visible]
	if c.rolledBack || len(all) != 1 || all[0].Joint() || !slices.ContainsFunc(acknowledged, func(s step) bool { return s.slot > uint64(all[0].Since) }) {
		return false
	}
	return !c.HasQuorum(func(entry engine.Member) bool {
		return !slices.Contains(survivors, c.Member(entry.Name)) || !c.Dependable(entry)
	})
}

// checkNothingLost requires a legacy to have every acknowledged command, in their true order.
func (c *Cluster) checkNothingLost(l *Legacy) {
	rest := l.Commands()
	for _, command := range commandsOf(c.history.steps[:c.history.visible]) {
		i := slices.Index(rest, command)
		if i < 0 {
			c.Violate(Durability, "a recovery from a member of every quorum lacks the acknowledged %v, or has it too early", command)
			return
		}
		rest = rest[i+1:]
	}
}

// checkTimesKept requires a legacy that lacks no decided slot to have run each acknowledged command at its true log time.
func (c *Cluster) checkTimesKept(l *Legacy) {
	for _, s := range l.steps {
		if !c.acknowledgedAt(s) {
			continue
		}
		if want := c.history.steps[s.command.step-1].time; s.time != want {
			c.Violate(LogTime, "a recovery ran the acknowledged %v at log time %v, and the cluster had at %v", s.command, s.time, want)
		}
	}
}

// checkNoDeadBallot lets no value follow an acknowledged one, and perhaps undo it, if every
// ballot that proposed anything for its slot was over by then. Paxos alone has logs that allow that.
func (w *paxosWatch) checkNoDeadBallot(l *Legacy, decided engine.Slot) {
	var last *paxosValue // that was acknowledged
	for _, s := range l.steps[w.cluster.history.origin.steps:] {
		slot := engine.Slot(s.slot)
		if w.cluster.ranAcknowledgedEntry(s, decided) {
			last = w.log[slot-1]
		} else if s.command != nil && last != nil && slot > last.slot && w.eraAfter(slot-1).stop == last.era &&
			!slices.ContainsFunc(w.instance(paxosInstance{last.era, slot}).proposals, func(p *paxosProposal) bool { return p.ballot >= last.Origin }) {
			w.cluster.Violate(Durability, "a recovery ran %v, which ballot %d had gone on without, after the acknowledged slot %d", s, last.Origin, last.slot)
		}
	}
}

// acknowledgedAt reports whether a step ran a command in its true slot, of which a caller may have been told.
func (c *Cluster) acknowledgedAt(s step) bool {
	return s.command != nil && s.command.step != 0 && s.command.step <= c.history.visible && c.history.steps[s.command.step-1].slot == s.slot
}

// ranAcknowledgedEntry reports whether, besides, the step is sure to come from the entry that was decided
// there, in a recovery that knew so many slots to be decided. A command is sent again to each new
// leader, which may happen to give it the slot that it has in a deposed one's log.
func (c *Cluster) ranAcknowledgedEntry(s step, decided engine.Slot) bool {
	slot := engine.Slot(s.slot)
	return c.acknowledgedAt(s) && (slot <= decided || lists.Count(c.decided.rivals[slot], s.command.isIn) < 2)
}

func (c *Command) isIn(batch []byte) (found bool) {
	err := new(apply.Reader).Read(batch, func(apply.OpenSession) {}, func(u apply.Bundle) {
		found = found || slices.ContainsFunc(u.Commands, func(each apply.Command) bool { return bytes.Equal(each.Data, c.encoded) })
	})
	return found && err == nil
}

// A recovery stands in for the state machine of an offline recovery, and makes its Legacy.
type recovery struct {
	Legacy
	cluster *Cluster
	inner   machine.StateMachine
	past    []step // which the survivors' snapshots count
}

// A timedRecovery is that of a machine that keeps time.
type timedRecovery struct{ *recovery }

func (r *recovery) read(disks []offline.Survivor) (*Legacy, offline.Recovered, error) {
	var m machine.StateMachine = r
	if _, timed := r.inner.(machine.TimedMachine); timed {
		m = timedRecovery{r}
	}
	r.beginWith(nil)
	found, err := offline.Recover(disks, m, func() error { return nil })
	if err == nil {
		r.State, err = Written(r.Freeze())
	}
	r.Seed, r.recovered = datadir.Seed{Time: found.Time, Requests: found.Requests}, true
	return &r.Legacy, found, err
}

// Apply lets no command run twice, decided or not. One with a request id may run though it was
// refused, since the table of ids refuses by slots that the survivors may lack.
func (r *recovery) Apply(cmd machine.Command) (result []byte) {
	command := r.cluster.history.recognise(cmd.Data)
	switch {
	case command == nil || command.mayRun == 0 && command.id == "":
		r.cluster.Violate(Integrity, "a recovery applied %q, which nobody proposed or which was refused", cmd.Data)
		return nil
	case r.Holds(command):
		r.cluster.Violate(AtMostOnce, "a recovery applied %v a second time", command)
	}
	if cmd.Data = command.Data; !command.probe {
		result = r.inner.Apply(cmd)
	}
	r.steps, r.results[command] = append(r.steps, step{command: command, slot: cmd.Slot, time: cmd.Time, from: machine.OriginOf(cmd), by: "a recovery"}), bytes.Clone(result)
	return result
}

func (r *recovery) Freeze() io.WriterTo { return r.inner.Freeze() }

func (r *recovery) Restore(in io.Reader) error {
	var steps int64
	if err := binary.Read(in, binary.LittleEndian, &steps); err != nil {
		return err
	}
	r.beginWith(r.past[:steps])
	return r.inner.Restore(in)
}

func (r *recovery) UseVersion(v version.Number) {
	if m, ok := r.inner.(machine.Versioned); ok {
		m.UseVersion(v)
	}
}

func (r timedRecovery) Advance(now time.Duration) {
	r.steps = append(r.steps, step{time: now, by: "a recovery"})
	r.inner.(machine.TimedMachine).Advance(now)
}

func (r timedRecovery) NextWake() (time.Duration, bool) {
	return r.inner.(machine.TimedMachine).NextWake()
}
