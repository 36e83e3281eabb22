package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
)

// Every file but the identity and the seed has its incarnation in its name. Taking a new
// incarnation thus sets all the old files aside in one atomic step.
const (
	identityName        = "member"
	identityScratchName = "member.new"
	seedName            = "snapshot-seed"
	seedScratchName     = "snapshot-seed.new"
	conflictPrefix      = "conflict-"
)

func snapshotName(owner engine.NodeID, slot engine.Slot) string {
	return scratchName(owner, fmt.Sprintf("%020d", slot))
}

// scratchName names a snapshot that is not complete yet.
func scratchName(owner engine.NodeID, suffix string) string {
	return fmt.Sprintf("snapshot-%016x-%s", uint64(owner), suffix)
}

// parseSnapshotName undoes snapshotName. For a scratch file the slot is zero.
func parseSnapshotName(name string) (owner engine.NodeID, slot engine.Slot, ok bool) {
	parts := strings.Split(name, "-")
	if len(parts) != 3 || parts[0] != "snapshot" {
		return 0, 0, false
	}
	id, err := strconv.ParseUint(parts[1], 16, 64)
	if number, err := strconv.ParseUint(parts[2], 10, 64); err == nil {
		slot = engine.Slot(number)
	}
	return engine.NodeID(id), slot, err == nil && name == scratchName(engine.NodeID(id), parts[2])
}

func archiveName(owner engine.NodeID) string { return fmt.Sprintf("archive-%016x", uint64(owner)) }

func divergedName(owner engine.NodeID) string { return fmt.Sprintf("diverged-%016x", uint64(owner)) }

func conflictName(owner engine.NodeID) string {
	return fmt.Sprintf("%s%016x", conflictPrefix, uint64(owner))
}

// ownerOf returns the incarnation that a file belongs to, if it has one.
func ownerOf(name string) (engine.NodeID, bool) {
	if owner, ok := journal.Owner(name); ok {
		return engine.NodeID(owner), true
	}
	_, suffix, _ := strings.Cut(name, "-")
	if id, err := strconv.ParseUint(suffix, 16, 64); err == nil && (name == archiveName(engine.NodeID(id)) || name == divergedName(engine.NodeID(id)) || name == formerName(engine.NodeID(id))) {
		return engine.NodeID(id), true
	}
	owner, _, ok := parseSnapshotName(name)
	return owner, ok
}

// commitFile gives a synced file its name, durably.
func commitFile(disk process.Disk, scratch, name string) error {
	if err := disk.Rename(scratch, name); err != nil {
		return err
	}
	return disk.SyncDir()
}

func removeFile(disk process.Disk, name string) error {
	if err := disk.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func removeFilesIf(disk process.Disk, unwanted func(name string) bool) error {
	names, err := disk.List()
	for _, name := range names {
		if err == nil && unwanted(name) {
			err = removeFile(disk, name)
		}
	}
	return err
}

func withFile(open func(string) (process.File, error), name string, use func(process.File) error) error {
	file, err := open(name)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}
