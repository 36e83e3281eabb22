package datadir

import (
	"crypto/sha256"
	"io"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A FirstState is what a machine's Restore reads, for a new cluster to begin with in place
// of an empty machine. As with a seed, the bootstrap record holds its digest, so only
// founders with equal ones bootstrap together.
//
// It is part of a member's configuration, and not of its directory. So unlike a seed it
// does not keep a member that has lost its disk from joining the cluster that it finds.
type FirstState []byte

// Digest returns what the bootstrap record holds of it, which for an empty one is nothing.
func (f FirstState) Digest() string {
	if len(f) == 0 {
		return ""
	}
	sum := sha256.Sum256(f)
	return string(sum[:])
}

// Founds reports whether a member is among those that have founded a cluster on this state.
func (f FirstState) Founds(c Bootstrap, self engine.NodeID) bool {
	return len(f) > 0 && c.Seed == f.Digest() && engine.Includes(c.Founders, self)
}

// WriteSnapshot writes the cluster's first snapshot, in the same bytes on every founder.
func (f FirstState) WriteSnapshot(disk process.Disk, owner engine.NodeID, c Bootstrap) error {
	return Seed{}.writeSnapshot(disk, owner, c, func(w io.Writer) error {
		_, err := w.Write(f)
		return err
	})
}

// DropFirstSnapshot removes what a blank member has left, if it stopped between writing a cluster's
// first snapshot and saving the bootstrap record. It may since have been given another state, or none.
func DropFirstSnapshot(disk process.Disk, owner engine.NodeID) error {
	name := SnapshotName(owner, engine.SeedSlot)
	if names, err := disk.List(); err != nil || !slices.Contains(names, name) {
		return err
	}
	if err := disk.Remove(name); err != nil {
		return err
	}
	return disk.SyncDir()
}
