package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// snapshots tracks when the next snapshot is due.
type snapshots struct {
	restoring engine.Slot // the last one that was handed to the machine
	logBytes  int64       // applied since the last was taken
	taking    bool
	rotten    bool        // a peer has found the newest damaged
	requests  []*Snapshot // that the newest does not satisfy
}

// A Snapshot asks for one that holds all that has been applied, however little log
// there is. It is answered once that is durable.
type Snapshot struct {
	Call

	slot engine.Slot
}

// Abandoned implements Request.
func (*Snapshot) Abandoned(cause error) error { return cause }

func (r *Replica) askForSnapshot(request *Snapshot) {
	s := &r.snapshots
	switch s.requests = unanswered(s.requests); {
	case r.trust.alignedSnapshots:
		r.answer(request, fmt.Errorf("under engine %s all members take their snapshots at the same slots: %w", r.cfg.EngineName, errors.ErrUnsupported))
	case r.applying.applied == 0:
		r.answer(request, nil)
	case len(s.requests) < maxAdminCalls:
		request.slot, s.requests = r.applying.applied, append(s.requests, request)
	default:
		r.answer(request, ErrBusy)
	}
}

func (r *Replica) pollSnapshotRequests() {
	s := &r.snapshots
	for _, request := range s.requests {
		if request.slot <= r.files.Newest.Slot {
			r.publish() // so that the caller sees the snapshot in the status
			r.answer(request, nil)
		}
	}
	s.requests = unanswered(s.requests)
}

// snapshotIsDue lets the log grow as large as the last snapshot, so that the
// cost of snapshots per byte written stays flat as the state grows.
func (r *Replica) snapshotIsDue() bool {
	s := &r.snapshots
	if r.trust.alignedSnapshots {
		return !s.taking && r.roomBeforeSnapshot() <= 0
	}
	return !s.taking && r.applying.applied > 0 && (s.rotten || len(s.requests) > 0 || s.logBytes >= max(r.cfg.Limits.SnapshotBytes, r.files.Newest.Size))
}

// roomBeforeSnapshot returns how much more log may be applied. If members compare
// their snapshots, each stops at the very slot where one is due. That slot
// depends on the size of the last, and is not known while that is being written.
func (r *Replica) roomBeforeSnapshot() int64 {
	switch s, least := &r.snapshots, max(r.identity.Bootstrap.SnapshotBytes, 1); {
	case !r.trust.alignedSnapshots:
		return math.MaxInt64
	case s.taking:
		return least - s.logBytes
	default:
		return max(least, r.files.Newest.Size) - s.logBytes
	}
}

// freeze takes a snapshot: a frozen state now, written out in the background.
func (r *Replica) freeze() {
	s, state := &r.snapshots, r.applying.state
	s.taking, s.rotten, s.logBytes = true, false, 0
	r.applying.busy = true
	view := &heldState{lane: process.LaneState}
	r.views = append(r.views, view)
	r.Run(process.LaneState, func(process.Disk) (loop.Completion, error) {
		view.frozen = state.Freeze()
		return func() {
			r.applying.busy = false
			r.writeSnapshot(view)
		}, nil
	})
}

// writeSnapshot halts the member if it fails, and then Release closes the view.
func (r *Replica) writeSnapshot(view *heldState) {
	owner, archived, frozen := r.identity.ID, r.files.Archive, view.frozen
	view.lane = process.LaneBulk
	r.Run(process.LaneBulk, func(disk process.Disk) (loop.Completion, error) {
		checkpoint := frozen.Checkpoint
		if archived != nil {
			if err := archived.Sync(); err != nil {
				return nil, fmt.Errorf("syncing the archive: %w", err)
			}
		}
		info, err := snapshot.Write(disk, datadir.ScratchName(owner, "taken"), frozen.Meta(), frozen.WriteBody)
		if err != nil {
			return nil, fmt.Errorf("writing a snapshot: %w", err)
		}
		checkpoint.Digest, checkpoint.Size = info.Digest, info.Size
		unclosed := view.close()
		return func() {
			r.snapshots.taking = false
			r.views = slices.DeleteFunc(r.views, func(held *heldState) bool { return held == view })
			if unclosed != nil {
				r.Out.Log(slog.LevelWarn, "could not close the state machine's frozen state", "cause", unclosed)
			}
			r.Out.Log(slog.LevelInfo, "took a snapshot", "slot", uint64(checkpoint.Slot), "bytes", info.Size)
			r.snapshotStored(checkpoint)
		}, datadir.CommitFile(disk, datadir.ScratchName(owner, "taken"), datadir.SnapshotName(owner, checkpoint.Slot))
	})
}

// snapshotStored notes a snapshot that is durable under its proper name.
func (r *Replica) snapshotStored(checkpoint engine.SnapshotMeta) {
	if r.files.Add(checkpoint) {
		r.engine.Snapshotted(r.Now, checkpoint)
		r.followSnapshot(checkpoint)
	}
}

// pruneSnapshots spares the file that the machine is being restored from.
func (r *Replica) pruneSnapshots() {
	var keep engine.Slot
	if r.applying.applied < r.snapshots.restoring {
		keep = r.snapshots.restoring
	}
	r.files.Prune(&r.Loop, keep)
}
