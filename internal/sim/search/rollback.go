package search

import (
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/engine"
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
	if c.Random.IntN(6) == 0 {
		r.harmless(voters[:1+c.Random.IntN(spare)])
	} else {
		r.fork(r.cast(voters, spare), sim.Pick(c.Random, plots))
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
	copies := r.copyDirectories(victims, r.Random.IntN(2) == 0)
	r.act(r.Present(), r.drawEnding())
	down := r.against(nil)
	for _, m := range victims {
		down.keepDown(m)
		m.Kill()
	}
	r.catchUp(r.except(victims...))
	r.putBack(victims, copies)
	down.Undo()
	r.act(r.Present(), r.drawEnding())
	for _, m := range victims {
		if r.serveOrWithdraw(m); m.Withdrawn() {
			m.Wipe()
		}
	}
	r.Count(PathRollbackMend)
}

// copyDirectories copies them at one moment, as a virtual machine's snapshot would, or else
// during a stop that is long enough to end a leader's reign.
func (r *rollback) copyDirectories(members []*cluster.Member, stopped bool) []cluster.Directory {
	if stopped {
		down := r.against(nil)
		defer down.Undo()
		for _, m := range members {
			down.keepDown(m)
			r.shutDown(m)
		}
		r.Run(3 * r.ElectionTimeout)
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

// An ending says whether an act is over, given how many of its writes have been acknowledged.
type ending func(writes int) bool

func afterWrites(count int) ending { return func(writes int) bool { return writes >= count } }

// drawEnding lets an act last for one write, or for enough to cause snapshots, or between.
func (r *rollback) drawEnding() ending { return afterWrites(sim.Pick(r.Random, []int{1, 2, 10, 100})) }

// act writes through the members while the next share of the faults come and go. It returns at
// the very moment that it ends, with the faults healed.
func (r *rollback) act(members []*cluster.Member, ends ending) {
	const share = chapterLength / acts
	start, over := time.Duration(r.acted)*share, false
	r.acted, r.stopped = r.acted+1, false
	for _, f := range between(r.schedule, start, start+share) {
		// In the last act of a fork no member may crash, and so forget that it knew of the fork.
		if f.Kind != minorityKind && (r.acted < acts || f.Kind != fault.Crash.Name && f.Kind != fault.PowerCut.Name) {
			f.Awaits = "" // or it might strike in a later act
			r.After(f.At, func() {
				if !over {
					r.inflict(f)
				}
			})
		}
	}
	var write func()
	writes := 0
	done := func() bool { return ends(writes) }
	write = func() {
		if done() {
			return
		}
		m, command := sim.Pick(r.Rand, members), r.NewCommand(r.NewWrite(r.Rand))
		r.through[command] = m
		m.Propose(command, time.Second, func(_ []byte, err error) {
			if err == nil {
				if writes++; writes%20 == 0 {
					write() // a long act gains a writer
				}
			}
			r.After(sim.Span{Most: 20 * time.Millisecond}.Draw(r.Rand), write)
		})
	}
	write()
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
