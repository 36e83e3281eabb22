package replica

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/durable"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/replica/wal"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// applied is how far the state machine has come, as of the last job's report.
type applied struct {
	apply.Progress
	sessions []apply.Session
	listing  uint64      // rises whenever they or the membership change
	atBoot   engine.Slot // the last that was known decided then
}

func (a *applied) isRecovered() bool { return a.Slot >= a.atBoot }

// An applier feeds the state machine, one job at a time. Decisions stay with the
// engine until their turn, so a slow machine builds no queue in memory.
type applier struct {
	*core
	log       *wal.Log
	snapshots *snapshots
	overdue   *byzantine.Overdue
	session   *engine.Slot // this member's, whose outcomes are reported
	// changed is given each job's report, and the machine's doubt of this member.
	changed func(apply.Report, error)

	state   *apply.State    // belongs to process.LaneState
	inquiry *Inquiry        // that lane's too
	keeper  *durable.Keeper // likewise; nil unless the machine is durable
	torn    bool            // likewise; a job has begun to change the machine, and has not finished
	busy    bool
}

// Torn reports whether a job has failed with the machine half changed, after which the member
// halts. It is for whoever inspects the machine, while no job of process.LaneState is running.
func (r *Replica) Torn() bool { return r.applier.torn }

// start begins from the state of the bootstrap record, which the first job may replace.
func (a *applier) start(log *wal.Log, found *recovery) {
	initial := a.identity.Bootstrap.Membership()
	a.applied = applied{Progress: apply.Progress{Version: version.V1, Membership: initial}, listing: 1, atBoot: a.status.Decided}
	m := a.cfg.Machine
	if a.keeper = found.keeper; a.keeper != nil {
		m, a.snapshots.notBefore = a.keeper, a.keeper.Held()
	}
	a.log, a.state = log, apply.New(a.origin(), m, initial)
	a.inquiry = NewInquiry(a.cfg.Doubter, a.identity, found.Grounds)
	a.state.UseLimits(a.cfg.Limits.Tables)
	a.state.RelayUrgent(a.cfg.Urgent)
	if a.trust.signs {
		a.state.ProveOrigins(a.identity.Cluster, len(a.identity.Bootstrap.Writers) > 0)
	}
	if found.archive != nil {
		a.state.UseArchive(archive.New(found.archive))
	}
	if a.cfg.ComparedSlots > 0 && a.trust.believesPeers {
		a.state.SumResults()
	}
}

func (a *applier) poll() {
	newest := a.snapshots.files.Newest.Slot
	// A fetch may end just as the log reaches the same slot. Members that align their snapshots must all
	// count from there, whether or not they restore.
	if !a.busy && a.applied.Slot == newest {
		a.snapshots.logBytes = 0
	}
	switch {
	case a.busy:
	case a.applied.Slot < newest:
		a.restore(newest)
	case a.snapshots.isDue():
		a.busy = true
		a.snapshots.take(a.state, func() { a.busy = false })
	case a.applied.Slot < a.status.Decided && a.snapshots.room() > 0:
		a.applyDecided()
	}
}

func (a *applier) applyDecided() {
	var decisions []engine.Decision
	var seqs []engine.WriteSeq
	size, most := int64(0), min(a.cfg.Limits.BatchBytes, a.snapshots.room())
	for slot := a.applied.Slot + 1; slot <= a.status.Decided && size < most; slot++ {
		d := a.engine.Decision(slot)
		decisions, seqs = append(decisions, d), append(seqs, d.Write)
		size += a.log.Size(d.Write) + engine.SlotOverhead
	}
	a.snapshots.logBytes += size

	run := func(batches [][]byte) {
		for _, batch := range batches {
			a.overdue.Decided(batch)
		}
		a.changeState(func(disk process.Disk, state *apply.State, keeper *durable.Keeper) error {
			for i, d := range decisions {
				if keeper != nil {
					if err := keeper.Enter(disk, d.Position); err != nil {
						return err
					}
				}
				state.Apply(d, batches[i])
			}
			return state.Flush()
		})
	}
	a.busy = true
	if batches, ok := a.log.Cached(seqs); ok {
		run(batches)
	} else if !a.log.Load(seqs, run) {
		panic("replica: a batch was released before it was applied")
	}
}

// restore loads the newest snapshot, found at boot or fetched from a peer.
func (a *applier) restore(slot engine.Slot) {
	name := datadir.SnapshotName(a.identity.ID, slot)
	a.busy, a.snapshots.logBytes, a.snapshots.restoring = true, 0, slot
	a.overdue.Restoring()
	a.changeState(func(disk process.Disk, state *apply.State, keeper *durable.Keeper) error {
		visit := state.Restore
		if keeper != nil && keeper.Resuming() {
			visit = func(meta []byte, body io.Reader) error { return cmp.Or(state.Restore(meta, body), snapshot.ErrEnough) }
		}
		if _, err := snapshot.Read(disk, name, visit); err != nil {
			return fmt.Errorf("restoring %s: %w", name, err)
		}
		return nil
	})
}

func (a *applier) changeState(change func(process.Disk, *apply.State, *durable.Keeper) error) {
	state, inquiry, keeper, session, newest := a.state, a.inquiry, a.keeper, *a.session, a.snapshots.files.Newest.Slot
	a.Run(process.LaneState, func(disk process.Disk) (loop.Completion, error) {
		a.torn = true
		state.Await(session)
		if err := change(disk, state, keeper); err != nil {
			return nil, err
		}
		report := state.Report()
		if keeper != nil {
			if err := keeper.Commit(disk, engine.Position{Slot: report.Slot, Time: report.Time}); err != nil {
				return nil, err
			}
			if err := keeper.Prune(disk, newest); err != nil {
				return nil, err
			}
			report.Excess += keeper.TakeGrowth()
		}
		a.torn = false
		reason := inquiry.Doubt(report.Membership)
		return func() {
			a.busy = false
			a.changed(report, reason)
		}, inquiry.save(disk, report.Membership)
	})
}

// stateChanged passes a report on to the parts that wait for it.
func (r *Replica) stateChanged(report apply.Report, doubt error) {
	r.quarantine.takeDoubt(doubt)
	a, old := &r.applied, r.applied.Progress
	a.Progress = report.Progress
	r.crosscheck.Add(report.Sums)
	if !r.trust.alignedSnapshots { // those go by the log alone
		r.snapshots.logBytes += report.Excess
	}
	if report.Sessions != nil {
		a.sessions = report.Sessions
		a.listing++
		r.proposals.observeSessions(report.Sessions)
	}
	if a.Version != old.Version {
		if r.upgrading.review = true; r.published.Recovered {
			r.Out.Log(slog.LevelInfo, "the cluster version has risen", "cluster_version", uint64(a.Version))
		}
	}
	r.lookAtEngine()
	r.publish() // first, so that an answered caller sees a status that covers it
	for _, outcome := range report.Outcomes {
		r.proposals.settle(outcome)
	}
	r.sendRelays(report.Relays)
	r.reads.release()
	if a.Membership.Since != old.Membership.Since {
		r.reconfigurations.resendAll()
		r.admission.membershipApplied()
	}
}
