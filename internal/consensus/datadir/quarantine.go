package datadir

import (
	"fmt"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A quarantine file is empty, and keeps an incarnation in quarantine from one boot to the next.

const conflictPrefix = "conflict-"

// DivergedName is that of a member whose snapshot has differed from an honest voter's.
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
