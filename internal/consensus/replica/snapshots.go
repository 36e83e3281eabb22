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
	"github.com/synod/synod/internal/consensus/snapshot"
)

// maxOldSnapshots bounds the files that peers can keep on this disk by reading them.
const maxOldSnapshots = 2

// snapshots tracks the snapshot files, and when the next is due.
type snapshots struct {
	newest    snapshotFile   // slot zero if there is none
	old       []snapshotFile // kept only while they are being read
	restoring engine.Slot    // the last one that was handed to the machine
	logBytes  int64          // applied since the last was taken
	taking    bool
	rotten    bool            // a peer has found the newest damaged
	requests  []*Snapshot     // that the newest does not satisfy
	readers   []engine.NodeID // the peer of each chunk that is being read
}

type snapshotFile struct {
	slot        engine.Slot
	size        int64
	wantedUntil process.Time // by a peer that is fetching it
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
	case r.wary():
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
		if request.slot <= s.newest.slot {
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
	if r.wary() {
		return !s.taking && r.roomBeforeSnapshot() <= 0
	}
	return !s.taking && r.applying.applied > 0 && (s.rotten || len(s.requests) > 0 || s.logBytes >= max(r.cfg.Limits.SnapshotBytes, s.newest.size))
}

// roomBeforeSnapshot returns how much more log may be applied. Wary members compare
// their snapshots, so each stops at the very slot where one is due. That slot
// depends on the size of the last, and is not known while that is being written.
func (r *Replica) roomBeforeSnapshot() int64 {
	switch s, least := &r.snapshots, max(r.identity.Bootstrap.SnapshotBytes, 1); {
	case !r.wary():
		return math.MaxInt64
	case s.taking:
		return least - s.logBytes
	default:
		return max(least, s.newest.size) - s.logBytes
	}
}

// freeze takes a snapshot: a frozen view now, written out in the background.
func (r *Replica) freeze() {
	s, state := &r.snapshots, r.applying.state
	s.taking, s.rotten, s.logBytes = true, false, 0
	r.applying.busy = true
	view := &heldView{lane: process.LaneState}
	r.views = append(r.views, view)
	r.run(process.LaneState, func(process.Disk) (completion, error) {
		view.frozen = state.Freeze()
		return func() {
			r.applying.busy = false
			r.writeSnapshot(view)
		}, nil
	})
}

// writeSnapshot halts the member if it fails, and then Release closes the view.
func (r *Replica) writeSnapshot(view *heldView) {
	owner, archived, frozen := r.identity.ID, r.archive.file, view.frozen
	view.lane = process.LaneBulk
	r.run(process.LaneBulk, func(disk process.Disk) (completion, error) {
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
			r.views = slices.DeleteFunc(r.views, func(held *heldView) bool { return held == view })
			if unclosed != nil {
				r.out.Log(slog.LevelWarn, "could not close the state machine's frozen view", "cause", unclosed)
			}
			r.out.Log(slog.LevelInfo, "took a snapshot", "slot", uint64(checkpoint.Slot), "bytes", info.Size)
			r.snapshotStored(checkpoint)
		}, datadir.CommitFile(disk, datadir.ScratchName(owner, "taken"), datadir.SnapshotName(owner, checkpoint.Slot))
	})
}

// snapshotStored notes a snapshot that is durable under its proper name.
func (r *Replica) snapshotStored(checkpoint engine.Checkpoint) {
	s := &r.snapshots
	file := snapshotFile{slot: checkpoint.Slot, size: checkpoint.Size}
	if file.slot > s.newest.slot {
		file, s.newest, r.archive.durable = s.newest, file, checkpoint.Archive
		r.engine.Snapshotted(r.now, checkpoint)
		r.followSnapshot(checkpoint)
	}
	if file.slot != 0 && s.find(file.slot) == nil {
		s.old = append(s.old, file)
	}
}

func (s *snapshots) find(slot engine.Slot) *snapshotFile {
	if slot == s.newest.slot {
		return &s.newest
	}
	if i := slices.IndexFunc(s.old, func(f snapshotFile) bool { return f.slot == slot }); i >= 0 {
		return &s.old[i]
	}
	return nil
}

// pollSnapshots removes the old files that nobody is reading.
func (r *Replica) pollSnapshots() {
	s := &r.snapshots
	if len(s.old) > maxOldSnapshots {
		s.old[0].wantedUntil = r.now
	}
	s.old = slices.DeleteFunc(s.old, func(f snapshotFile) bool {
		if f.slot == s.restoring && r.applying.applied < f.slot || !r.due(f.wantedUntil) {
			return false
		}
		name := datadir.SnapshotName(r.identity.ID, f.slot)
		r.run(process.LaneChores, func(disk process.Disk) (completion, error) { return nil, datadir.RemoveFile(disk, name) })
		return true
	})
}
