package transfer

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// maxOldSnapshots bounds the files that peers can keep on this disk by reading them.
const maxOldSnapshots = 2

// Files tracks a member's snapshot files, and its archive. The zero value has none.
type Files struct {
	// Newest has slot zero if there is no snapshot.
	Newest File
	// Archive is nil if the machine has none. It is for any lane.
	Archive process.File

	owner    engine.NodeID
	old      []File         // kept only while they are being read
	archived archive.Prefix // that of the newest snapshot
}

// A File is a snapshot that is durable under its proper name.
type File struct {
	Slot engine.Slot
	Size int64

	wantedUntil process.Time // by a peer that is fetching it
}

// NewFiles begins with what a boot has found.
func NewFiles(owner engine.NodeID, newest engine.SnapshotMeta, archive process.File) Files {
	return Files{Newest: File{Slot: newest.Slot, Size: newest.Size}, Archive: archive, owner: owner, archived: newest.Archive}
}

// Add notes a file that was taken or fetched, and reports whether it is the newest.
func (s *Files) Add(meta engine.SnapshotMeta) (newest bool) {
	file := File{Slot: meta.Slot, Size: meta.Size}
	if newest = file.Slot > s.Newest.Slot; newest {
		file, s.Newest, s.archived = s.Newest, file, meta.Archive
	}
	if file.Slot != 0 && s.find(file.Slot) == nil {
		s.old = append(s.old, file)
	}
	return newest
}

func (s *Files) find(slot engine.Slot) *File {
	if slot == s.Newest.Slot {
		return &s.Newest
	}
	if i := slices.IndexFunc(s.old, func(f File) bool { return f.Slot == slot }); i >= 0 {
		return &s.old[i]
	}
	return nil
}

// Prune removes the old files that no peer is reading, apart from that of the slot keep.
func (s *Files) Prune(l *loop.Loop, keep engine.Slot) {
	if len(s.old) > maxOldSnapshots {
		s.old[0].wantedUntil = l.Now
	}
	s.old = slices.DeleteFunc(s.old, func(f File) bool {
		if f.Slot == keep || !l.Due(f.wantedUntil) {
			return false
		}
		name := datadir.SnapshotName(s.owner, f.Slot)
		l.Do(process.LaneChores, func(disk process.Disk) error { return datadir.RemoveFile(disk, name) }, nil)
		return true
	})
}
