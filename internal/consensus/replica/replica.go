package replica

import (
	"cmp"
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/crosscheck"
	"github.com/synod/synod/internal/consensus/replica/health"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/replica/wal"
	"github.com/synod/synod/internal/consensus/transfer"
)

// A Replica is a process.Process. Its events are process.Message and Gone, a
// Request, Cancel, CancelPipeline and Stop.
// Its outputs are answered Requests and *Status.
//
// It makes the parts, hands each the others that it may touch, and passes events to them in order.
type Replica struct {
	core
	net network

	// The path of a write, and of a read.
	proposals proposals
	batching  batching
	horizon   horizon
	engineOut *engine.Output
	log       *wal.Log
	outbox    outbox
	applier   applier
	reads     reads

	snapshots snapshots
	sender    transfer.Sender
	fetcher   transfer.Fetcher

	// Finding a cluster, and changing it.
	bootstrap           bootstrap
	placement           placement
	admission           admission
	losses              losses
	reconfigurations    reconfigurations
	leadershipTransfers leadershipTransfers
	upgrading           upgrading

	// Noticing what has gone wrong. The last two are for a member whose peers may lie.
	health     health.Monitor
	histories  histories
	crosscheck crosscheck.Checker
	rivals     rivals
	quarantine quarantine
	overdue    byzantine.Overdue
	suspects   byzantine.Suspects

	published Status
}

// New returns a member that will recover its directory at the first Flush. The parts that
// need its journal are completed by start.
func New(cfg Config) *Replica {
	cfg.Speaks = cmp.Or(cfg.Speaks, version.Latest)
	r := new(Replica)
	r.core = core{cfg: cfg, trust: trustFor(&cfg), leaderChanged: r.followLeader, publish: r.publishStatus}
	r.Loop = loop.Loop{ElectionTimeout: cfg.ElectionTimeout, Fail: r.fail}
	c, net := &r.core, &r.net
	r.net = network{core: c, mayPass: r.histories.mayPass}

	r.proposals = proposals{core: c, batching: &r.batching, reads: &r.reads, quarantine: &r.quarantine}
	r.proposals.makeQueues()
	r.proposals.splitter = splitter{core: c, queue: &r.proposals.ordinary, heldBack: r.upgrading.isHeldBack}
	r.proposals.sequencer = sequencer{core: c, queue: &r.proposals.ordinary, splitter: &r.proposals.splitter}
	r.batching = batching{core: c, net: net, horizon: &r.horizon, ownBytes: &r.proposals.ordinary.queuedBytes}
	r.horizon = horizon{core: c, health: &r.health}
	r.applier = applier{core: c, snapshots: &r.snapshots, overdue: &r.overdue, session: &r.proposals.session, changed: r.stateChanged}
	r.reads = reads{core: c, quarantine: &r.quarantine}
	r.snapshots = snapshots{core: c, compacted: r.histories.followSnapshot}

	r.bootstrap = bootstrap{core: c, net: net, losses: &r.losses, become: r.become}
	r.placement = placement{core: c, net: net, resume: r.resume}
	r.admission = admission{core: c, net: net, losses: &r.losses, sharesHistory: r.histories.isSharedWith, removed: r.reconfigurations.settle}
	r.losses = losses{core: c}
	r.reconfigurations = reconfigurations{core: c, net: net}
	r.leadershipTransfers = leadershipTransfers{core: c, net: net}
	r.upgrading = upgrading{core: c, net: net, health: &r.health, suspects: &r.suspects}

	r.health = health.Monitor{Loop: &r.Loop, Interval: cfg.pulse(), WallClock: cfg.WallClock, Tolerance: r.tolerance}
	r.histories = histories{core: c, net: net, health: &r.health, quarantine: &r.quarantine, requireVersion: r.upgrading.require}
	r.crosscheck.Slots = cfg.ComparedSlots
	r.rivals = rivals{core: c, net: net, yield: r.yield}
	r.quarantine = quarantine{core: c, refuseWaiting: r.refuseWaiting}
	r.overdue = byzantine.Overdue{Loop: &r.Loop, CarryBytes: max(cfg.Limits.BatchBytes, cfg.Limits.CarryBytes), WindowBytes: cfg.Limits.WindowBytes}
	r.suspects = byzantine.Suspects{Loop: &r.Loop}
	return r
}

// ClusterID is for a world that has to know it before the next Status.
func (r *Replica) ClusterID() uint64 { return r.identity.Cluster }

// Handle implements process.Process.
func (r *Replica) Handle(now process.Time, event process.Event, out *process.Effects) {
	r.Now, r.Out = now, out
	if r.phase == halted {
		return
	}
	switch e := event.(type) {
	case process.Message:
		r.receive(e)
	case process.Gone:
		r.peerGone(e.Addr)
	case loop.Completion:
		e()
	case *Proposal:
		r.proposals.add(e)
	case *Read:
		r.reads.add(e)
	case *Reconfiguration:
		r.reconfigurations.add(e)
	case *LeadershipTransfer:
		r.leadershipTransfers.add(e)
	case *Snapshot:
		r.snapshots.add(e)
	case Cancel:
		cancel(&r.core, e.Cause, e.Request)
	case CancelPipeline:
		r.proposals.sequencer.cancel(e.Pipeline, e.Cause)
	case Stop:
		r.stop()
	default:
		panic(fmt.Sprintf("replica: unknown event %T", event))
	}
}

// Flush implements process.Process.
func (r *Replica) Flush(now process.Time, out *process.Effects) process.Time {
	r.Now, r.Out, r.Wake = now, out, process.Never
	r.dropCancelled()
	switch r.phase {
	case unborn:
		r.boot()
	case blank:
		r.bootstrap.poll()
	case misplaced:
		r.placement.poll()
	case running:
		r.advance()
	case booting, stopping, halted:
	}
	r.publish()
	out.Least = r.upgrading.leastOfPeers()
	return r.Wake
}

// advance is one turn of a running member. Its steps follow the path of a write, so that
// what arrived in this turn goes as far as it can without waiting for the next.
func (r *Replica) advance() {
	r.feedEngine()
	r.WakeAt(r.engine.Poll(r.Now))
	if r.lookAtEngine() {
		r.WakeAt(r.Now) // what waited for a leader may have one now
	}
	// A record of a version that this release does not speak must not be written.
	if r.upgrading.requireRaised(r.engineOut.Records); r.phase == halted {
		return
	}
	r.drainEngine()
	r.pollStorage()
	r.pollPeers()
}

// feedEngine gives the engine all that waits to be ordered.
func (r *Replica) feedEngine() {
	r.lookAtEngine()
	r.horizon.poll(r.batching.lastSlot) // first, as it bounds the log time of whatever is proposed
	r.upgrading.poll()

	// Requests go to the leader. If that is this member, they wait for the batch below.
	r.proposals.pollSession()
	r.proposals.poll()
	r.pollOverdue()

	// Changes of members and of the leader come before the batch, which could fill the engine's window.
	r.reconfigurations.poll()
	r.leadershipTransfers.poll()
	r.admission.pollLearners()

	r.batching.poll()
	r.reads.poll()
}

// drainEngine hands each of the engine's outputs to the part that carries it out.
func (r *Replica) drainEngine() {
	o := r.engineOut
	r.log.Add(o) // before the packets, which may carry these records' batches
	r.outbox.take(o.Packets)
	r.reads.takeBarriers(o.Barriers, r.proposals.lastSeq+1)
	r.takeFaults(o.Faults)
	if r.status.Diverged != 0 {
		r.quarantine.noteDivergence()
	}
	r.fetcher.Poll(o.Fetch, o.Certified)
	o.Reset()
}

// pollStorage begins the jobs of the journal and of the state machine.
func (r *Replica) pollStorage() {
	if r.upgrading.saving == 0 { // or an older release might find records that it cannot read
		r.log.Poll()
	}
	r.snapshots.pollRequests() // first, as one that is left makes a snapshot due
	r.applier.poll()
	r.snapshots.prune() // last, so that it spares a file whose restore has just begun
}

// pollPeers sends what no write waits for. Health is last, as it reports the conflicts.
func (r *Replica) pollPeers() {
	r.admission.pollJoin()
	r.histories.poll()
	r.pollHealth()
}

// followLeader makes all that waits for a leader due again.
func (r *Replica) followLeader() {
	r.batching.backlogs = backlogs{}
	r.proposals.resendAll()
	r.overdue.LeaderChanged()
	r.reads.askAgainAt = r.Now
}

func (r *Replica) stop() {
	if r.phase != running {
		r.halt(ErrStopped)
		return
	}
	r.phase = stopping
	r.recordDecided()
	r.log.Seal(func() { r.halt(ErrStopped) })
}

// recordDecided writes the last group of a member that is stopping. Its next boot then
// knows every write that it has acknowledged from one that was never decided.
func (r *Replica) recordDecided() {
	r.engine.RecordDecided()
	if r.upgrading.requireRaised(r.engineOut.Records); r.upgrading.saving == 0 && r.phase != halted {
		r.log.Add(r.engineOut)
		r.log.Drain()
	}
}
