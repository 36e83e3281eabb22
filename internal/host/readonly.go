package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/synod/synod/internal/base/process"
)

// A ReadOnlyDir is a data directory that must stay as it is, and may be on a disk
// that cannot be written. It is a [process.Disk] that refuses every change.
type ReadOnlyDir struct{ dir *Dir }

// OpenReadOnly refuses a directory that a member is using, and keeps members out
// until Close.
func OpenReadOnly(path string) (*ReadOnlyDir, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryRLock()
	switch {
	case errors.Is(err, fs.ErrNotExist): // a copy, which no member has run in
	case err != nil:
		return nil, errors.Join(err, root.Close())
	case !locked:
		return nil, errors.Join(errors.New("it is locked by a running member; stop that member first"), root.Close())
	}
	return &ReadOnlyDir{&Dir{root: root, lock: lock, open: map[*file]struct{}{}}}, nil
}

// List is [Dir.List].
func (d *ReadOnlyDir) List() ([]string, error) { return d.dir.List() }

// Open opens a file for reading.
func (d *ReadOnlyDir) Open(name string) (process.File, error) {
	return d.dir.openFile(name, os.O_RDONLY)
}

// Create fails.
func (*ReadOnlyDir) Create(string) (process.File, error) { return nil, fs.ErrPermission }

// Rename fails.
func (*ReadOnlyDir) Rename(_, _ string) error { return fs.ErrPermission }

// Remove fails.
func (*ReadOnlyDir) Remove(string) error { return fs.ErrPermission }

// SyncDir has nothing to do.
func (*ReadOnlyDir) SyncDir() error { return nil }

// Close is [Dir.Close].
func (d *ReadOnlyDir) Close() error { return d.dir.Close() }
