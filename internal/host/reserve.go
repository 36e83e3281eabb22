package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/synod/synod/internal/base/process"
)

// ReserveName is that of a file which holds nothing but blocks. Whatever else fills the
// disk, a [Dir] can still write that much, as it gives them up when it has no others.
const ReserveName = "synod.reserve"

// reserveStep is given up at a time, so that another program that is filling the disk gets little of it.
const reserveStep = 1 << 20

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

// withRoom repeats an operation that finds the disk full, for as long as the reserve lasts. It
// is not for a sync, which may succeed the second time without writing anything.
func (d *Dir) withRoom(operation func() error) error {
	for {
		if err := operation(); !isFull(err) || !d.spendReserve() {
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
func (d *Dir) spendReserve() bool {
	f, err := d.root.OpenFile(ReserveName, os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	var info fs.FileInfo
	if info, err = f.Stat(); err == nil {
		err = f.Truncate(max(info.Size()-reserveStep, 0))
	}
	// Some file systems hand out freed blocks only once the change is durable.
	return errors.Join(err, f.Sync(), f.Close()) == nil && info.Size() > 0
}
