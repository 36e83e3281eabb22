package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// formerName is that of a file which holds the address that the directory last ran at.
// It exists from when the member knows of a move until it has run at the new address.
func formerName(owner engine.NodeID) string { return fmt.Sprintf("moved-%016x", uint64(owner)) }

// MovingFrom returns a Save that first records the address that the member is leaving.
func (i Identity) MovingFrom(addr process.Address) func(process.Disk) error {
	return func(disk process.Disk) error {
		if err := saveRecord(disk, formerName(i.ID), []byte(addr)); err != nil {
			return err
		}
		return i.Save(disk)
	}
}

// LoadFormerAddr returns no address if there is no such file, or if it is damaged.
func LoadFormerAddr(disk process.Disk, owner engine.NodeID) (addr process.Address, err error) {
	_, err = snapshot.Read(disk, formerName(owner), func(meta []byte, _ io.Reader) error {
		addr = process.Address(meta)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) || IsDamage(err) {
		return "", nil
	}
	return addr, err
}

// RemoveFormerAddr forgets it, once nobody has answered there.
func RemoveFormerAddr(disk process.Disk, owner engine.NodeID) error {
	return RemoveFile(disk, formerName(owner))
}
