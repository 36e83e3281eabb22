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
	"github.com/synod/synod/internal/sim/fault"
)

// besideRollback holds no frame back for long, since members that have lately been in
// contact are not promised to notice a fork at once. Nor does it change the members.
var besideRollback = []fault.Kind{
	fault.Loss, fault.Partition, fault.PartialPartition, fault.OneWayPartition, fault.Rumour,
	fault.Crash, fault.Restart, fault.Pause, fault.ClockDrift, fault.PowerCut, fault.Stall, fault.Transfer, fault.Snapshot,
}

const (
	// acts is the number of stretches of a rollback in which other faults occur.
	acts = 3
	// drainTime is enough for the frames and the disk work that are under way.
	drainTime = 500 * time.Millisecond
	// silence is for how many election timeouts the sides of a fork are out of contact, at least.
	// The manual asks for six, by the members' clocks.
	silence = 7
)

// A rollback is a chapter in which members are put back on old copies of their directories.
type rollback struct {
	*chapter
	acted int
	// through has the member to which each write was proposed.
	through map[*cluster.Command]*cluster.Member
}

// playRollback mostly seeks the bad luck that forks the log. Whatever happens, the operator's
// way out must end in a sound cluster.
func playRollback(c *chapter) bool {
	r := &rollback{chapter: c, through: map[*cluster.Command]*cluster.Member{}}
	everyone := c.operator.serving()
	for _, m := range c.except(everyone...) {
		m.Retire()
	}
	voters := lists.Map(c.Memberships()[0].Voters, func(entry engine.Member) *cluster.Member { return c.Member(entry.Name) })
	sim.Shuffle(c.Random, voters)
	spare := r.spare(voters)
	if spare == 0 {
		return false
	}
	for _, m := range everyone {
		m.Start()
	}
	r.catchUp(everyone)
	if c.Random.IntN(5) == 0 {
		r.harmless(voters[:1+c.Random.IntN(spare)])
	} else {
		r.fork(r.cast(voters, spare))
	}
	if c.Violation == nil {
		demandTermination(c.operator, &clients{Cluster: c.Cluster})
	}
	c.Verify()
	return false
}

// spare returns how many voters the rest can do without. Where voters may lie, it is no more than may.
func (r *rollback) spare(voters []*cluster.Member) int {
	if r.Cluster.Kind.Byzantine {
		return engine.Tolerated(len(voters))
	}
	return (len(voters) - 1) / 2
}

// harmless rolls back members while the others hold all that they have forgotten. They must
// catch up or resync, and the cluster goes on checking that there is one history.
func (r *rollback) harmless(victims []*cluster.Member) {
	copies := r.copyDirectories(victims)
	r.act(r.Present(), r.drawWrites())
	down := r.against(nil)
	for _, m := range victims {
		down.keepDown(m)
		m.Kill()
	}
	r.catchUp(r.except(victims...))
	r.putBack(victims, copies)
	down.Undo()
	r.act(r.Present(), r.drawWrites())
	for _, m := range victims {
		if r.serveOrWithdraw(m); m.Withdrawn() {
			m.Wipe()
		}
	}
	r.Count(PathRollbackMend)
}

// copyDirectories copies them at one moment, as a virtual machine's snapshot would, or after a clean stop.
func (r *rollback) copyDirectories(members []*cluster.Member) []cluster.Directory {
	down := r.against(nil)
	defer down.Undo()
	for _, m := range members {
		if r.Random.IntN(2) == 0 {
			down.keepDown(m)
			r.shutDown(m)
		}
	}
	r.tell("the directories of " + names(members) + " are copied")
	return lists.Map(members, (*cluster.Member).CopyDirectory)
}

func (r *rollback) putBack(members []*cluster.Member, copies []cluster.Directory) {
	for i, m := range members {
		m.RollBack(copies[i])
	}
	r.tell(names(members) + " are rolled back to those copies")
}

func (r *rollback) shutDown(m *cluster.Member) {
	if m.Stop(); !r.RunUntil(terminationLimit, func() bool { return !m.Running() }) {
		r.Violate(cluster.Termination, "%s does not stop", m.Name)
	}
}

// drawWrites returns how long an act is: from one write to enough for snapshots.
func (r *rollback) drawWrites() int { return sim.Pick(r.Random, []int{1, 1, 2, 10, 100}) }

// act lets the next share of the faults come and go, until so many writes through the members
// have been acknowledged. It ends at the moment of the last, with the faults healed.
func (r *rollback) act(members []*cluster.Member, writes int) {
	const share = chapterLength / acts
	start, over := time.Duration(r.acted)*share, false
	r.acted, r.stopped = r.acted+1, false
	for _, f := range between(r.schedule, start, start+share) {
		// In the last act of a fork no member may crash, and so forget that it knew of the fork.
		if f.Kind != minorityKind && (r.acted < acts || f.Kind != fault.Crash.Name && f.Kind != fault.PowerCut.Name) {
			r.After(f.At, func() {
				if !over {
					r.inflict(f)
				}
			})
		}
	}
	var write func()
	write = func() {
		if writes <= 0 {
			return
		}
		m, command := sim.Pick(r.Rand, members), r.NewCommand(r.NewWrite(r.Rand))
		r.through[command] = m
		m.Propose(command, time.Second, func(_ []byte, err error) {
			if err == nil {
				writes--
			}
			r.After(sim.Span{Most: 20 * time.Millisecond}.Draw(r.Rand), write)
		})
	}
	for range 1 + writes/30 {
		write()
	}
	done := func() bool { return writes <= 0 }
	r.RunUntil(2*share, done)
	over = true
	r.stop()
	if !r.RunUntil(terminationLimit, done) {
		r.Violate(cluster.Termination, "%s take no writes: %s", names(members), describe(r.Cluster))
	}
}

// catchUp has each member write and read twice, after which the disk of each says that all before is decided.
func (r *rollback) catchUp(members []*cluster.Member) {
	for range 2 {
		waiting := len(members)
		for _, m := range members {
			(&clients{Cluster: r.Cluster}).writeAndRead(m, func() { waiting-- })
		}
		r.await(cluster.Termination, "one of "+names(members)+" serves no write and read", func() bool { return waiting == 0 })
	}
}

func (r *rollback) serveOrWithdraw(m *cluster.Member) {
	served := false
	(&clients{Cluster: r.Cluster}).writeAndRead(m, func() { served = true })
	r.await(cluster.Termination, m.Name+" neither serves nor withdraws", func() bool { return served || m.Withdrawn() })
}

func (r *rollback) await(property, failure string, holds func() bool) {
	if !r.Poll(terminationLimit, 5*time.Millisecond, holds) {
		r.Violate(property, "%v after the last fault, %s: %s", terminationLimit, failure, describe(r.Cluster))
	}
}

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

// An exile is a member that is cut off from every other, and may be down too.
type exile struct {
	*cluster.Member
	cut, down *injection
	// applied is how far it had come when it was stopped cleanly, if it was.
	applied engine.Slot
}

func (r *rollback) exile(m *cluster.Member) exile {
	e := exile{Member: m, cut: r.against(m), down: r.against(m)}
	what := e.cut.separate([]*cluster.Member{m}, r.except(m))
	switch r.Random.IntN(4) {
	case 0:
		what += ", and " + cutPower(e.down)
	case 1:
		what += ", and " + crash(e.down)
	case 2:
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
func (r *rollback) fork(c cast) {
	absent := lists.Map(c.absent, r.exile)
	r.Run(drainTime)
	copies, shared := r.copyDirectories(c.rolled), r.Decided()
	r.act(r.except(c.absent...), r.drawWrites())

	down := r.against(nil)
	for _, m := range c.rolled {
		down.keepDown(m)
		m.Kill()
	}
	holders := lists.Map(c.holders, r.exile)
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
	r.act(rest, r.drawWrites())
	r.catchUp(rest)
	if r.Random.IntN(2) == 0 {
		for _, m := range rest {
			m.Snapshot(time.Second)
		}
	}
	r.Run(max(meetAt-r.Now(), drainTime))

	holders = slices.DeleteFunc(holders, func(e exile) bool { return r.Violation != nil || !r.knowsOfFork(e, c) })
	for _, e := range holders {
		e.cut.Undo()
		r.tell(e.Name + " comes back, with writes that the others lack")
	}
	r.act(rest, 50)
	for _, e := range holders {
		r.demandQuarantine(e.Member, rest)
	}
	for _, e := range holders {
		r.followWayOut(e.Member, c.rolled[0])
	}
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
