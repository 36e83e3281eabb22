package replica

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Replica is a process.Process. Its events are process.Message and Gone, a
// Request, Cancel and Stop.
// Its outputs are answered Requests and *Status.
type Replica struct {
	cfg Config

	// These are set for the length of one Handle or Flush.
	now  process.Time
	out  *process.Effects
	wake process.Time

	phase    phase
	identity datadir.Identity

	// These are set from phase running on.
	engine    engine.Engine
	engineOut *engine.Output
	view      engine.Status // as of the last look

	writes    writes
	outbox    outbox
	proposals proposals
	batching  batching
	reads     reads
	applying  applying
	horizon   horizon
	snapshots snapshots
	views     []*heldView
	archive   archiving
	fetch     fetch
	founding  founding
	admission admission
	health    health
	upgrading upgrading
	histories histories
	changes   []*Reconfiguration
	handovers []*Handover

	// These are for a wary member.
	notary   *notary
	sourcing sourcing
	appeals  appeals
	conduct  conduct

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
	return &Replica{cfg: cfg, proposals: proposals{ordinary: ordinaryQueue(cfg.Limits), urgent: urgentQueue(cfg.Limits)}}
}

// ClusterID is for a world that has to know it before the next Status.
func (r *Replica) ClusterID() uint64 { return r.admission.cluster }

// A completion is the result of a job: what the process does next. It runs on
// the process, so unlike the job it may touch the Replica.
type completion func()

// Handle implements process.Process.
func (r *Replica) Handle(now process.Time, event process.Event, out *process.Effects) {
	r.now, r.out = now, out
	if r.phase == halted {
		return
	}
	switch e := event.(type) {
	case process.Message:
		r.receive(e)
	case process.Gone:
		r.peerGone(e.Addr)
	case completion:
		e()
	case *Proposal:
		r.propose(e)
	case *Read:
		r.read(e)
	case *Reconfiguration:
		r.reconfigure(e)
	case *Handover:
		r.handOver(e)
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
	r.now, r.out, r.wake = now, out, process.Never
	r.dropCancelled()
	switch r.phase {
	case unborn:
		r.boot()
	case blank:
		r.pollKnock()
		r.pollFounding()
	case misplaced:
		r.pollMisplaced()
	case running:
		r.advance()
	case booting, stopping, halted:
	}
	r.publish()
	out.Least = r.leastOfPeers()
	return r.wake
}

// advance gives the engine its input, and carries out its output.
func (r *Replica) advance() {
	r.lookAtEngine()
	r.pollHorizon()
	r.pollUpgrade()
	r.pollSession()
	r.pollProposals()
	r.pollAppeals()
	r.pollChanges()
	r.pollHandovers()
	r.pollReadmission()
	r.pollCandidates()
	r.pollBatching()
	r.pollReads()

	r.wakeAt(r.engine.Poll(r.now))
	if r.lookAtEngine() {
		r.wakeAt(r.now) // what waited for a leader may have one now
	}
	o := r.engineOut
	if r.markRaises(o.Records); r.phase == halted {
		return
	}
	r.takeRecords(o)
	r.takePackets(o.Packets)
	r.takeBarriers(o.Barriers)
	r.takeFaults(o.Faults)
	r.noteDivergence()
	if o.Vouched != nil {
		o.Fetch = r.chooseSource(o.Vouched)
	}
	r.pollFetch(o.Fetch)
	o.Reset()

	if r.upgrading.marking == 0 {
		r.pollWrites()
	}
	r.pollSnapshotRequests()
	r.pollApplying()
	r.pollSnapshots()
	r.pollKnock()
	r.pollHistories()
	r.pollHealth()
}

// lookAtEngine refreshes r.view, and reports whether the leader has changed.
func (r *Replica) lookAtEngine() bool {
	old := r.view
	r.view = r.engine.Status()
	changed := r.view.Leader != old.Leader || r.view.Epoch != old.Epoch
	if changed {
		r.batching.clear()
		r.proposals.resendAll(r.now)
		r.appeals.appealAgain(r.now)
		r.reads.askAgainAt = r.now
	}
	return changed
}

func (r *Replica) leads() bool { return r.view.Leader == r.identity.ID }

func (r *Replica) wakeAt(t process.Time) { r.wake = min(r.wake, t) }

// due reports whether the time has come, and otherwise asks to be woken then.
func (r *Replica) due(t process.Time) bool {
	if r.now < t {
		r.wakeAt(t)
	}
	return r.now >= t
}

// run asks for a job. The job must not touch the Replica; the completion that
// it returns may. An error halts the member.
func (r *Replica) run(lane process.Lane, job func(process.Disk) (completion, error)) {
	r.out.Run(lane, func(disk process.Disk) process.Event {
		done, err := job(disk)
		switch {
		case err != nil:
			return completion(func() { r.halt(r.explain(err)) })
		case done == nil:
			return nil
		}
		return done
	})
}

// explain turns a job's error into a sentence for the operator.
func (r *Replica) explain(err error) error {
	if errors.Is(err, version.ErrTooNew) {
		return fmt.Errorf("data directory %s: %w", r.cfg.Dir, err)
	}
	if datadir.IsDamage(err) {
		return fmt.Errorf("%w (%s: %w); start the member again and it will refill from its peers", ErrDamaged, r.cfg.Dir, err)
	}
	return fmt.Errorf("stopped on a failure in data directory %s: %w", r.cfg.Dir, err)
}

func (r *Replica) halt(err error) {
	if r.phase != halted {
		r.phase, r.out.Halt = halted, err
	}
}

func (r *Replica) stop() {
	if r.phase != running {
		r.halt(ErrStopped)
		return
	}
	r.phase = stopping
	r.recordDecided()
	log := r.writes.journal
	r.run(process.LaneJournal, func(process.Disk) (completion, error) {
		return func() { r.halt(ErrStopped) }, log.Seal()
	})
}
