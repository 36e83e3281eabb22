package datadir

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

const yieldedPrefix = IdentityName + "-"

// yieldedName is that of the identity of a second cluster, until its files are set aside.
func yieldedName(owner engine.NodeID) string {
	return fmt.Sprintf("%s%016x", yieldedPrefix, uint64(owner))
}

// SaveYielded keeps the identity of a second cluster, so that a later SetAside finds its files.
func (i Identity) SaveYielded(disk process.Disk) error { return i.saveAs(disk, yieldedName(i.ID)) }

// AsideFolder names the folder that SetAside moves an incarnation's files to.
func AsideFolder(owner engine.NodeID) string {
	return fmt.Sprintf("second-cluster-%016x", uint64(owner))
}

// SetAside moves the files of each second cluster into a folder, which is then a data directory
// of its own. The identity goes last, so the next boot finishes what a crash has cut short.
func SetAside(disk process.Disk, self engine.NodeID) error {
	names, err := disk.List()
	for _, name := range names {
		id, _ := strconv.ParseUint(strings.TrimPrefix(name, yieldedPrefix), 16, 64)
		if owner := engine.NodeID(id); err == nil && name == yieldedName(owner) && owner != self {
			err = moveAside(disk, owner, names)
		}
	}
	return err
}

func moveAside(disk process.Disk, yielded engine.NodeID, names []string) error {
	folder := AsideFolder(yielded) + "/"
	for _, name := range names {
		if owner, _ := ownerOf(name); owner == yielded {
			if err := CommitFile(disk, name, folder+name); err != nil {
				return err
			}
		}
	}
	return CommitFile(disk, yieldedName(yielded), folder+IdentityName)
}

// Undecided batches that the other members have replaced are kept in files called replaced-SLOT.
const (
	replacedPrefix = "replaced-"
	maxReplaced    = 4 // files
)

// ReplacedName names the copy of the batches from a slot on.
func ReplacedName(slot engine.Slot) string { return fmt.Sprintf("%s%020d", replacedPrefix, slot) }

// WriteReplaced makes such a copy, and removes the oldest to make room.
func WriteReplaced(disk process.Disk, name string, content []byte) error {
	names, err := disk.List()
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, replacedPrefix) })
	for ; err == nil && len(names) >= maxReplaced; names = names[1:] {
		err = RemoveFile(disk, names[0])
	}
	if err != nil {
		return err
	}
	err = WithFile(disk.Create, name, func(f process.File) error {
		if _, err := f.WriteAt(content, 0); err != nil {
			return err
		}
		return f.Sync()
	})
	if err != nil {
		return err
	}
	return disk.SyncDir()
}
