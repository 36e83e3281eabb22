package host

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/synod/synod/internal/base/process"
)

// ReserveName is that of a file which holds nothing but blocks. Whatever else fills the
// disk, a [Dir] can still write that much, as it gives them up when it has no others.
const ReserveName = "synod.reserve"

// NoSpaceName is that of an empty file, by which a member remembers that it has raised an alarm for its disk.
const NoSpaceName = "synod.nospace"

const (
	// reserveStep is given up at a time, so that another program that is filling the disk gets little of it.
	reserveStep = 1 << 20
	// lastReserve is only for files that are no larger. So a snapshot that does not fit leaves it to the journal.
	lastReserve = 16 << 20
)

// A Volume is the file system of a data directory, in bytes.
type Volume struct {
	Size int64
	// Free includes the directory's reserve.
	Free int64
}

// KeepReserve returns the volume of a data directory. First it makes the reserve as large as want says,
// or nearly all that is free. It fails with [errors.ErrUnsupported] except on Linux.
func KeepReserve(dir string, want func(volumeSize int64) int64) (Volume, error) {
	v, err := volumeOf(dir)
	if err != nil {
		return v, err
	}
	path, held := filepath.Join(dir, ReserveName), int64(0)
	if info, err := os.Lstat(path); err == nil {
		held = blockBytes(info)
	}
	v.Free += held
	if bytes := min(want(v.Size), v.Free-v.Free/8); held < bytes {
		_ = allocate(path, bytes) // not every file system can, and Free is right either way
	}
	return v, nil
}

// withRoom repeats an operation on a file of some size that finds the disk full, for as long as the
// reserve lasts. It is not for a sync, which may succeed the second time without writing anything.
func (d *Dir) withRoom(fileSize int64, operation func() error) error {
	var keep int64
	if fileSize > lastReserve {
		keep = lastReserve
	}
	for {
		if err := operation(); !isFull(err) || !d.spendReserve(keep) {
			return markFull(err)
		}
	}
}

func markFull(err error) error {
	if isFull(err) {
		return fmt.Errorf("%w: %w", process.ErrFull, err)
	}
	return err
}

// spendReserve reports whether it has freed any blocks.
func (d *Dir) spendReserve(keep int64) bool {
	f, err := d.root.OpenFile(ReserveName, os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }() // it holds no data
	info, err := f.Stat()
	// Some file systems hand out freed blocks only once the change is durable.
	return err == nil && info.Size() > keep && f.Truncate(max(info.Size()-reserveStep, keep)) == nil && f.Sync() == nil
}
