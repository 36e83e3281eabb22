package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/durable"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// Every file but the identity and the seed has its incarnation in its name. Taking a new
// incarnation thus sets all the old files aside in one atomic step.
const (
	IdentityName        = "member"
	identityScratchName = "member.new"
	seedName            = "snapshot-seed"
	seedScratchName     = "snapshot-seed.new"
)

// SnapshotName names a snapshot that is complete.
func SnapshotName(owner engine.NodeID, slot engine.Slot) string {
	return ScratchName(owner, fmt.Sprintf("%020d", slot))
}

// ScratchName names a snapshot that is not complete yet.
func ScratchName(owner engine.NodeID, suffix string) string {
	return fmt.Sprintf("snapshot-%016x-%s", uint64(owner), suffix)
}

// parseSnapshotName undoes SnapshotName. For a scratch file the slot is zero.
func parseSnapshotName(name string) (owner engine.NodeID, slot engine.Slot, ok bool) {
	parts := strings.Split(name, "-")
	if len(parts) != 3 || parts[0] != "snapshot" {
		return 0, 0, false
	}
	id, err := strconv.ParseUint(parts[1], 16, 64)
	if number, err := strconv.ParseUint(parts[2], 10, 64); err == nil {
		slot = engine.Slot(number)
	}
	return engine.NodeID(id), slot, err == nil && name == ScratchName(engine.NodeID(id), parts[2])
}

// ArchiveName names the archive of a machine that keeps one.
func ArchiveName(owner engine.NodeID) string { return fmt.Sprintf("archive-%016x", uint64(owner)) }

// ownerOf returns the incarnation that a file belongs to, if it has one.
func ownerOf(name string) (engine.NodeID, bool) {
	if owner, ok := journal.Owner(name); ok {
		return engine.NodeID(owner), true
	}
	if owner, ok := durable.FileOwner(name); ok {
		return owner, true
	}
	_, suffix, _ := strings.Cut(name, "-")
	if id, err := strconv.ParseUint(suffix, 16, 64); err == nil && (name == ArchiveName(engine.NodeID(id)) || name == DivergedName(engine.NodeID(id)) || name == formerName(engine.NodeID(id))) {
		return engine.NodeID(id), true
	}
	if owner, _, ok := parseDoubtName(name); ok {
		return owner, true
	}
	owner, _, ok := parseSnapshotName(name)
	return owner, ok
}

// CommitFile gives a synced file its name, durably.
func CommitFile(disk process.Disk, scratch, name string) error {
	if err := disk.Rename(scratch, name); err != nil {
		return err
	}
	return disk.SyncDir()
}

// RemoveFile does nothing if there is no such file.
func RemoveFile(disk process.Disk, name string) error {
	if err := disk.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RemoveFilesIf removes the unwanted files, and stops at the first error.
func RemoveFilesIf(disk process.Disk, unwanted func(name string) bool) error {
	names, err := disk.List()
	for _, name := range names {
		if err == nil && unwanted(name) {
			err = RemoveFile(disk, name)
		}
	}
	return err
}

// WithFile opens a file, uses it and closes it.
func WithFile(open func(string) (process.File, error), name string, use func(process.File) error) error {
	file, err := open(name)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// HoldsData reports whether any of the files belongs to an incarnation.
func HoldsData(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, data := ownerOf(name)
		return data
	})
}

// RemoveOthers removes the files of every incarnation but self.
func RemoveOthers(disk process.Disk, self engine.NodeID) error {
	return RemoveFilesIf(disk, func(name string) bool {
		owner, ok := ownerOf(name)
		return ok && owner != self
	})
}

// IsDamage reports whether an error says that some file's content is wrong.
func IsDamage(err error) bool {
	return errors.Is(err, journal.ErrDamaged) || errors.Is(err, snapshot.ErrDamaged) || errors.Is(err, archive.ErrDamaged) || errors.Is(err, durable.ErrDamaged)
}

// A quarantine file is empty, and keeps an incarnation in quarantine from one boot to the next.

const conflictPrefix = "conflict-"

// DivergedName is that of a member whose state has differed from the voters'.
func DivergedName(owner engine.NodeID) string { return fmt.Sprintf("diverged-%016x", uint64(owner)) }

// ConflictName is that of a member whose history conflicts with the other voters'.
func ConflictName(owner engine.NodeID) string {
	return fmt.Sprintf("%s%016x", conflictPrefix, uint64(owner))
}

// HoldsConflict reports whether any incarnation has left the quarantine file of a conflict.
func HoldsConflict(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, conflictPrefix) })
}

// Quarantine makes a quarantine file, durably.
func Quarantine(disk process.Disk, name string) error {
	if err := WithFile(disk.Create, name, process.File.Sync); err != nil {
		return err
	}
	return disk.SyncDir()
}
