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
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/snapshot"
	"github.com/synod/synod/internal/consensus/transfer"
)

// snapshots says when the next snapshot is due, and takes it.
type snapshots struct {
	*core
	// compacted is told of each snapshot that the engine has been told of.
	compacted func(engine.SnapshotMeta)

	files     transfer.Files
	held      []*heldState
	restoring engine.Slot // the last one that was handed to the machine
	notBefore engine.Slot // a durable machine held this at the boot, and cannot be frozen at an earlier one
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

func (s *snapshots) add(request *Snapshot) {
	switch request.slot = s.applied.Slot; {
	case s.trust.alignedSnapshots:
		s.answer(request, fmt.Errorf("under engine %s all members take their snapshots at the same slots: %w", s.cfg.EngineName, errors.ErrUnsupported))
	case request.slot == 0:
		s.answer(request, nil)
	default:
		s.requests = enlist(s.core, s.requests, request)
	}
}

func (s *snapshots) pollRequests() {
	for _, request := range s.requests {
		if request.slot <= s.files.Newest.Slot {
			s.publish() // so that the caller sees the snapshot in the status
			s.answer(request, nil)
		}
	}
	s.requests = unanswered(s.requests)
}

// isDue lets the log grow as large as the last snapshot, so that the
// cost of snapshots per byte written stays flat as the state grows.
func (s *snapshots) isDue() bool {
	if s.trust.alignedSnapshots {
		return !s.taking && s.room() <= 0
	}
	return !s.taking && s.applied.Slot >= max(s.notBefore, 1) && (s.rotten || len(s.requests) > 0 || s.logBytes >= max(s.cfg.Limits.SnapshotBytes, s.files.Newest.Size))
}

// room returns how much more log may be applied. If members compare
// their snapshots, each stops at the very slot where one is due. That slot
// depends on the size of the last, and is not known while that is being written.
func (s *snapshots) room() int64 {
	switch least := max(s.identity.Bootstrap.SnapshotBytes, 1); {
	case !s.trust.alignedSnapshots:
		return math.MaxInt64
	case s.taking:
		return least - s.logBytes
	default:
		return max(least, s.files.Newest.Size) - s.logBytes
	}
}

// take freezes the state, calls frozen, and then writes the snapshot in the background.
func (s *snapshots) take(state *apply.State, frozen func()) {
	s.taking, s.rotten, s.logBytes = true, false, 0
	held := &heldState{lane: process.LaneState}
	s.held = append(s.held, held)
	s.Run(process.LaneState, func(process.Disk) (loop.Completion, error) {
		held.frozen = state.Freeze()
		return func() {
			frozen()
			s.write(held)
		}, nil
	})
}

// write halts the member if it fails, and then Release closes the frozen state. But one that has no
// room for the file goes on without it, since it could not otherwise take the deletions that make room.
// Members that align their snapshots cannot skip one.
func (s *snapshots) write(held *heldState) {
	owner, archived, frozen := s.identity.ID, s.files.Archive, held.frozen
	held.lane = process.LaneBulk
	maySkip := !s.trust.alignedSnapshots
	s.Run(process.LaneBulk, func(disk process.Disk) (loop.Completion, error) {
		meta := frozen.Meta
		if archived != nil {
			if err := archived.Sync(); err != nil {
				return nil, fmt.Errorf("syncing the archive: %w", err)
			}
		}
		info, err := snapshot.Write(disk, datadir.ScratchName(owner, "taken"), frozen.EncodeMeta(), frozen.WriteBody)
		if err != nil && (!maySkip || !errors.Is(err, process.ErrFull)) {
			return nil, fmt.Errorf("writing a snapshot: %w", err)
		}
		meta.Digest, meta.Size = info.Digest, info.Size
		unclosed := held.close()
		if err != nil {
			return func() { s.endTaking(held, unclosed); s.skip(err) }, nil
		}
		return func() {
			s.endTaking(held, unclosed)
			s.Out.Log(slog.LevelInfo, "took a snapshot", "slot", uint64(meta.Slot), "bytes", info.Size)
			s.stored(meta)
		}, datadir.CommitFile(disk, datadir.ScratchName(owner, "taken"), datadir.SnapshotName(owner, meta.Slot))
	})
}

func (s *snapshots) endTaking(held *heldState, unclosed error) {
	s.taking = false
	s.held = slices.DeleteFunc(s.held, func(each *heldState) bool { return each == held })
	if unclosed != nil {
		s.Out.Log(slog.LevelWarn, "could not close the machine's frozen state", "cause", unclosed)
	}
}

// skip leaves the next try until as much log again has been applied, or somebody asks.
func (s *snapshots) skip(cause error) {
	s.Out.Log(slog.LevelError, "no room for a snapshot, so the log keeps growing; free the disk, or shrink the state and ask for one", "dir", s.cfg.Dir, "cause", cause)
	for _, request := range s.requests {
		s.answer(request, cause)
	}
}

// stored notes a snapshot that is durable under its proper name.
func (s *snapshots) stored(meta engine.SnapshotMeta) {
	if s.files.Add(meta) {
		s.engine.Snapshotted(s.Now, meta)
		s.compacted(meta)
	}
}

// prune spares the file that the machine is being restored from.
func (s *snapshots) prune() {
	var keep engine.Slot
	if s.applied.Slot < s.restoring {
		keep = s.restoring
	}
	s.files.Prune(&s.Loop, keep)
}

// fileDamaged takes a peer's word for it. The state in memory is sound, so a rotten file is simply made again.
func (s *snapshots) fileDamaged(slot engine.Slot) {
	if slot == s.files.Newest.Slot && slot != 0 && !s.taking && !s.trust.alignedSnapshots {
		s.Out.Log(slog.LevelWarn, "a peer found this member's snapshot damaged; taking another", "slot", uint64(slot))
		s.rotten = true
	}
}

// archiveDamaged stops the member, so that another sends the tail. Unlike a snapshot, an archive
// cannot be made again. The member does not resync by itself, as it may be needed to readmit that peer.
func (s *snapshots) archiveDamaged(err error) {
	if s.identity.Alone() {
		s.Out.Log(slog.LevelError, "this member's archive is damaged, so no other can join", "dir", s.cfg.Dir, "damage", err.Error())
		return
	}
	s.haltDamaged(err, "; start the member again, and once the others are sound, empty its directory")
}

// A heldState is a frozen state from its Freeze until it is closed. It passes from a job
// of one lane, through the process, to a job of another, and a stop may drop it at any
// of those steps. So it is listed all the while, under the lane that has it.
type heldState struct {
	lane   process.Lane  // set by the process
	frozen *apply.Frozen // that lane's; nil before the Freeze and once it is closed
}

func (h *heldState) close() error {
	frozen := h.frozen
	if frozen == nil {
		return nil
	}
	h.frozen = nil
	return frozen.Close()
}

// Release implements process.Releaser.
func (r *Replica) Release(lane process.Lane) (err error) {
	for _, held := range r.snapshots.held {
		if held.lane == lane {
			err = errors.Join(err, held.close())
		}
	}
	return err
}
