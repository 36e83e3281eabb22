package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/synod/synod/internal/host"
)

// ErrStale reports a backup whose member could not prove that it was current.
var ErrStale = errors.New("the member could not prove that it has every acknowledged write")

// SaveOptions adjust the saving of a file.
type SaveOptions struct {
	// AllowStale accepts a backup that is [Origin.Unconfirmed].
	AllowStale bool
	Progress   Progress
}

// Save makes a file, private to its owner, of what write writes. The file gets its
// name only once it is on disk and has been read back and verified. It may take the
// place of an earlier backup, but not of a better one, or of anything else.
func Save(path string, o SaveOptions, write func(io.Writer) error) (Info, error) {
	if err := checkReplaceable(path); err != nil {
		return Info{}, err
	}
	var info Info
	err := host.WriteWhole(path, write, func(draft string) (err error) {
		if info, err = Verify(draft, Options{Progress: o.Progress}); err != nil {
			return fmt.Errorf("what was written fails its check: %w", err)
		}
		if info.Origin.Unconfirmed && !o.AllowStale {
			return ErrStale
		}
		return checkNoSetback(path, info, o.Progress)
	})
	return info, err
}

// checkNoSetback keeps a whole backup from being replaced by one of a lower revision.
// Revisions of two clusters say nothing of each other, so one of another cluster is
// refused only if it is stale, or empty, as that of a wiped cluster is.
func checkNoSetback(path string, next Info, progress Progress) error {
	if next.Format != Synod {
		return nil
	}
	old, err := Verify(path, Options{Progress: progress})
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, ErrDamaged):
		return nil
	case err != nil:
		return fmt.Errorf("cannot compare it with the file that it would replace: %w", err)
	case old.Revision > next.Revision && (old.Origin.Cluster == next.Origin.Cluster || next.Origin.Unconfirmed || next.Revision == 1):
		return fmt.Errorf("it holds revision %d of cluster %x, and would be replaced by revision %d of cluster %x; choose another name, or remove it",
			old.Revision, old.Origin.Cluster, next.Revision, next.Origin.Cluster)
	}
	return nil
}

// checkReplaceable goes by the first bytes, so that a damaged backup may be replaced.
// So may a snapshot of etcd, but not its database, which has no checksum.
func checkReplaceable(path string) error {
	stat, err := os.Stat(path)
	switch {
	case err != nil:
		return nil // making the file explains anything but its absence
	case !stat.Mode().IsRegular():
		return errors.New("it exists, and is not a regular file")
	case stat.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	start, err := readStart(file)
	if err == nil && !isBackup(start) && (!isBolt(start) || stat.Size()%blockSize == 0) {
		err = errors.New("it exists, and is not a backup; remove it, or choose another name")
	}
	return errors.Join(err, file.Close())
}
