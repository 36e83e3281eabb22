package datadir

import (
	"fmt"
	"io"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// Contents is what a directory holds of one incarnation, apart from its journal and archive.
type Contents struct {
	// Snapshot names the newest, if there is one. Meta is what it covers, or else the start of the log.
	Snapshot string
	Meta     engine.SnapshotMeta
	// Diverged and Conflicting say which quarantine files there are.
	Diverged, Conflicting bool
	// Grounds are those on which the machine doubted this member, if it did.
	Grounds []string
}

// Read changes nothing. If the snapshot is damaged, it returns what the quarantine files say with the error.
func Read(disk process.Disk, self Identity) (Contents, error) {
	c := Contents{Meta: engine.SnapshotMeta{Membership: self.Bootstrap.Membership()}}
	names, err := disk.List()
	c.Diverged, c.Conflicting = slices.Contains(names, DivergedName(self.ID)), slices.Contains(names, ConflictName(self.ID))
	c.Grounds = groundsIn(names, self.ID)
	if err == nil {
		err = c.readSnapshot(disk, self)
	}
	return c, err
}

// readSnapshot verifies the newest snapshot. The machine is restored later, so
// that damage is found before it has been touched.
func (c *Contents) readSnapshot(disk process.Disk, self Identity) error {
	names, err := disk.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		if owner, slot, ok := parseSnapshotName(name); ok && owner == self.ID && slot != 0 {
			c.Snapshot = name
		}
	}
	switch {
	case c.Snapshot != "":
		c.Meta, err = VerifySnapshot(disk, c.Snapshot)
	case self.Bootstrap.Seed != "" && engine.Includes(self.Bootstrap.Founders, self.ID):
		err = fmt.Errorf("%w: the one that this member was restored with is missing", snapshot.ErrDamaged)
	}
	return err
}

// Tidy removes the other snapshots, and the seed, which has become one of them.
func (c *Contents) Tidy(disk process.Disk, self engine.NodeID) error {
	return RemoveFilesIf(disk, func(name string) bool {
		owner, _, ok := parseSnapshotName(name)
		return ok && owner == self && name != c.Snapshot || name == seedName
	})
}

// VerifySnapshot reads a whole file, and returns what it covers.
func VerifySnapshot(disk process.Disk, name string) (meta engine.SnapshotMeta, err error) {
	info, err := snapshot.Read(disk, name, func(encoded []byte, _ io.Reader) (err error) {
		meta, err = apply.ReadMeta(encoded)
		return err
	})
	meta.Digest, meta.Size = info.Digest, info.Size
	return meta, err
}
