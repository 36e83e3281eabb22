package replica

import (
	"fmt"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// applying feeds the state machine, one job at a time. Decisions stay with the
// engine until their turn, so a slow machine builds no queue in memory.
type applying struct {
	state *apply.State                  // belongs to process.LaneState
	doubt func(engine.Membership) error // asks its machine about this member
	busy  bool
	// recovered is the slot that was known decided at boot.
	recovered engine.Slot

	// These are as of the last job's report.
	version    version.Number
	applied    engine.Slot
	time       time.Duration
	membership engine.Membership
	sessions   []apply.Session
	listing    uint64 // rises whenever either of those two changes
	wake       time.Duration
	waiting    bool
}

func (r *Replica) pollApplying() {
	a := &r.applying
	// A fetch may end just as the log reaches the same slot. Members that align their snapshots must all
	// count from there, whether or not they restore.
	if !a.busy && a.applied == r.files.Newest.Slot {
		r.snapshots.logBytes = 0
	}
	switch {
	case a.busy:
	case a.applied < r.files.Newest.Slot:
		r.restore()
	case r.snapshotIsDue():
		r.freeze()
	case a.applied < r.status.Decided && r.roomBeforeSnapshot() > 0:
		r.applyDecided()
	}
}

func (r *Replica) applyDecided() {
	a := &r.applying
	var decisions []engine.Decision
	var seqs []engine.WriteSeq
	size, most := int64(0), min(r.cfg.Limits.BatchBytes, r.roomBeforeSnapshot())
	for slot := a.applied + 1; slot <= r.status.Decided && size < most; slot++ {
		d := r.engine.Decision(slot)
		decisions, seqs = append(decisions, d), append(seqs, d.Write)
		size += r.log.Size(d.Write) + engine.SlotOverhead
	}
	r.snapshots.logBytes += size

	run := func(batches [][]byte) {
		for _, batch := range batches {
			r.overdue.Decided(batch)
		}
		r.changeState(func(_ process.Disk, state *apply.State) error {
			for i, d := range decisions {
				state.Apply(d, batches[i])
			}
			return state.Flush()
		})
	}
	a.busy = true
	if batches, ok := r.log.Cached(seqs); ok {
		run(batches)
	} else if !r.log.Load(seqs, run) {
		panic("replica: a batch was released before it was applied")
	}
}

// restore loads the newest snapshot, found at boot or fetched from a peer.
func (r *Replica) restore() {
	name := datadir.SnapshotName(r.identity.ID, r.files.Newest.Slot)
	r.applying.busy, r.snapshots.logBytes = true, 0
	r.overdue.Restoring()
	r.snapshots.restoring = r.files.Newest.Slot
	r.changeState(func(disk process.Disk, state *apply.State) error {
		if _, err := snapshot.Read(disk, name, state.Restore); err != nil {
			return fmt.Errorf("restoring %s: %w", name, err)
		}
		return nil
	})
}

func (r *Replica) changeState(change func(process.Disk, *apply.State) error) {
	state, doubt := r.applying.state, r.applying.doubt
	session := r.proposals.session
	r.Run(process.LaneState, func(disk process.Disk) (loop.Completion, error) {
		state.Await(session)
		if err := change(disk, state); err != nil {
			return nil, err
		}
		report := state.Report()
		reason := doubt(report.Membership)
		return func() {
			r.takeDoubt(reason)
			r.stateChanged(report)
		}, nil
	})
}

func (r *Replica) stateChanged(report apply.Report) {
	a := &r.applying
	old := a.membership
	a.busy, a.applied, a.membership = false, report.Slot, report.Membership
	a.time, a.wake, a.waiting = report.Time, report.Wake, report.Waiting
	if !r.trust.alignedSnapshots { // those go by the log alone
		r.snapshots.logBytes += report.Excess
	}
	r.histories.recent = report.Recent
	if report.Sessions != nil {
		a.sessions = report.Sessions
		a.listing++
		r.observeSessions(report.Sessions)
	}
	if report.Version != a.version {
		a.version = report.Version
		r.versionApplied()
	}
	r.lookAtEngine()
	r.publish() // first, so that an answered caller sees a status that covers it
	for _, outcome := range report.Outcomes {
		r.settle(outcome)
	}
	r.sendRelays(report.Relays)
	r.releaseReads()
	if a.membership.Since != old.Since {
		r.membershipApplied()
	}
}
