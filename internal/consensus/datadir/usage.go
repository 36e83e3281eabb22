package datadir

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
)

// Usage is the size of a directory's journal and snapshots, in bytes.
type Usage struct {
	// Kept is that of the journal and of the newest snapshot.
	Kept int64
	// Passing is that of the snapshots which are being written, or have been replaced.
	Passing int64
}

// UsageOf adds up the named files.
func UsageOf(names []string, size func(name string) int64) (u Usage) {
	var newest engine.Slot
	var newestBytes int64
	for _, name := range names {
		if _, ok := journal.Owner(name); ok {
			u.Kept += size(name)
		} else if _, slot, ok := parseSnapshotName(name); ok {
			bytes := size(name)
			if u.Passing += bytes; slot > newest {
				newest, newestBytes = slot, bytes
			}
		}
	}
	return Usage{Kept: u.Kept + newestBytes, Passing: u.Passing - newestBytes}
}
