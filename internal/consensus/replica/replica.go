package replica

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/health"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/replica/wal"
	"github.com/synod/synod/internal/consensus/transfer"
)

// A Replica is a process.Process. Its events are process.Message and Gone, a
// Request, Cancel and Stop.
// Its outputs are answered Requests and *Status.
type Replica struct {
	loop.Loop
	cfg   Config
	trust trust

	phase    phase
	identity datadir.Identity

	// These are set from phase running on.
	engine    engine.Engine
	engineOut *engine.Output
	status    engine.Status // the engine's, as of the last look

	log                 *wal.Log
	outbox              outbox
	proposals           proposals
	batching            batching
	reads               reads
	applying            applying
	horizon             horizon
	snapshots           snapshots
	views               []*heldState
	files               transfer.Files
	sender              *transfer.Sender
	fetcher             *transfer.Fetcher
	bootstrapping       bootstrapping
	admission           admission
	contacts            contacts
	health              health.Monitor
	upgrading           upgrading
	histories           histories
	changes             []*Reconfiguration
	leadershipTransfers []*LeadershipTransfer

	// These are for a member whose peers may lie.
	signer   *byzantine.Signer
	overdue  byzantine.Overdue
	suspects byzantine.Suspects

	quarantine quarantine

	cancelled bool // some request has been answered but not dropped
	published Status
}

type phase uint8

const (
	unborn    phase = iota
	booting         // a job is reading or preparing the directory
	blank           // the member belongs to no cluster yet
	misplaced       // it is asking whether it has been moved to where it is
	running         // the engine is at work
	stopping        // the journal is being sealed
	halted
)

// New returns a member that will recover its directory at the first Flush.
func New(cfg Config) *Replica {
	cfg.Speaks = cmp.Or(cfg.Speaks, version.Latest)
	r := &Replica{cfg: cfg, trust: trustFor(&cfg)}
	r.Loop = loop.Loop{ElectionTimeout: cfg.ElectionTimeout, Fail: func(err error) { r.halt(r.explain(err)) }}
	r.proposals.ordinary, r.proposals.urgent = newQueues(&r.Loop, cfg.Limits, func(item []byte) { r.toLeader(r.origin(), item) })
	r.batching = batching{limits: cfg.Limits, fairShares: r.trust.fairShares}
	r.contacts = contacts{trust: &r.trust}
	r.health = health.Monitor{Loop: &r.Loop, Interval: cfg.pulse(), WallClock: cfg.WallClock, Tolerance: r.tolerance}
	r.overdue = byzantine.Overdue{Loop: &r.Loop, CarryBytes: max(cfg.Limits.BatchBytes, cfg.Limits.CarryBytes), WindowBytes: cfg.Limits.WindowBytes}
	r.suspects = byzantine.Suspects{Loop: &r.Loop}
	return r
}

// ClusterID is for a world that has to know it before the next Status.
func (r *Replica) ClusterID() uint64 { return r.admission.cluster }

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
		r.propose(e)
	case *Read:
		r.read(e)
	case *Reconfiguration:
		r.reconfigure(e)
	case *LeadershipTransfer:
		r.transferLeadership(e)
	case *Snapshot:
		r.askForSnapshot(e)
	case Cancel:
		r.cancel(e)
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
		r.pollJoin()
		r.pollBootstrap()
	case misplaced:
		r.pollMisplaced()
	case running:
		r.advance()
	case booting, stopping, halted:
	}
	r.publish()
	out.Least = r.leastOfPeers()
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
	if r.requireRaisedVersions(r.engineOut.Records); r.phase == halted {
		return
	}
	r.drainEngine()
	r.pollStorage()
	r.pollPeers()
}

// feedEngine gives the engine all that waits to be ordered.
func (r *Replica) feedEngine() {
	r.lookAtEngine()
	r.pollHorizon() // first, as it bounds the log time of whatever is proposed
	r.pollUpgrade()

	// Requests go to the leader. If that is this member, they wait for the batch below.
	r.pollSession()
	r.pollProposals()
	r.pollOverdue()

	// Changes of members and of the leader come before the batch, which could fill the engine's window.
	r.pollChanges()
	r.pollLeadershipTransfers()
	r.pollReadmission()
	r.pollCandidates()

	r.pollBatching()
	r.pollReads()
}

// drainEngine hands each of the engine's outputs to the part that carries it out.
func (r *Replica) drainEngine() {
	o := r.engineOut
	r.log.Add(o) // before the packets, which may carry these records' batches
	r.outbox.take(o.Packets)
	r.takeBarriers(o.Barriers)
	r.takeFaults(o.Faults)
	r.noteDivergence()
	r.fetcher.Poll(o.Fetch, o.Certified)
	o.Reset()
}

// pollStorage begins the jobs of the journal and of the state machine.
func (r *Replica) pollStorage() {
	if r.upgrading.saving == 0 { // or an older release might find records that it cannot read
		r.log.Poll()
	}
	r.pollSnapshotRequests() // first, as one that is left makes a snapshot due
	r.pollApplying()
	r.pruneSnapshots() // last, so that it spares a file whose restore has just begun
}

// pollPeers sends what no write waits for. Health is last, as it reports the conflicts.
func (r *Replica) pollPeers() {
	r.pollJoin()
	r.pollHistories()
	r.pollHealth()
}

// lookAtEngine refreshes r.status, and reports whether the leader has changed.
func (r *Replica) lookAtEngine() bool {
	old := r.status
	r.status = r.engine.Status()
	changed := r.status.Leader != old.Leader || r.status.Epoch != old.Epoch
	if changed {
		r.batching.clear()
		r.proposals.resendAll(r.Now)
		r.overdue.LeaderChanged()
		r.reads.askAgainAt = r.Now
	}
	return changed
}

func (r *Replica) leads() bool { return r.status.Leader == r.identity.ID }

// explain turns a job's error into a sentence for the operator.
func (r *Replica) explain(err error) error {
	if errors.Is(err, version.ErrTooNew) {
		return fmt.Errorf("data directory %s: %w", r.cfg.Dir, err)
	}
	if datadir.IsDamage(err) {
		return fmt.Errorf("%w (%s: %w); start the member again and it will resync from its peers", ErrDamaged, r.cfg.Dir, err)
	}
	return fmt.Errorf("stopped on a failure in data directory %s: %w", r.cfg.Dir, err)
}

func (r *Replica) halt(err error) {
	if r.phase != halted {
		r.phase, r.Out.Halt = halted, err
	}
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
