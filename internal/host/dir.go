package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/synod/synod/internal/base/process"
)

const (
	lockName = "LOCK"
	dirMode  = 0o700
	fileMode = 0o600
)

// A Dir is a locked data directory. It is a [process.Disk], safe for use by
// several goroutines.
type Dir struct {
	root *os.Root
	lock *flock.Flock

	mu   sync.Mutex
	open map[*file]struct{}
}

// OpenDir makes the directory if it is missing, and locks it until Close.
func OpenDir(path string) (*Dir, error) {
	if err := makeDir(filepath.Clean(path)); err != nil {
		return nil, unusable(path, err)
	}
	lock := flock.New(filepath.Join(path, lockName), flock.SetPermissions(fileMode))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, unusable(path, err)
	}
	if !locked {
		return nil, fmt.Errorf("data directory %q is locked by a running member; stop that member, or use another directory", path)
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, unusable(path, errors.Join(err, lock.Close()))
	}
	return &Dir{root: root, lock: lock, open: map[*file]struct{}{}}, nil
}

func unusable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot use %q as a data directory (%w); name a directory that this user can write to", path, err)
}

// makeDir is os.MkdirAll, but syncs the parent of each directory that it makes.
// Otherwise a power cut could take the directory, synced files and all.
func makeDir(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(os.Open(parent))
}

// syncDir syncs and closes a directory, given the results of opening it.
func syncDir(dir *os.File, err error) error {
	if err != nil {
		return err
	}
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return dir.Close()
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// List returns the directory's [Contents].
func (d *Dir) List() ([]string, error) { return Contents(d.root.FS()) }

// Contents returns the sorted names of what a data directory holds, less the lock file,
// the two files about its room, and the lost+found of a volume's root.
func Contents(dir fs.FS) ([]string, error) {
	entries, err := fs.ReadDir(dir, ".")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains([]string{lockName, ReserveName, NoSpaceName, "lost+found"}, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Create opens an empty file. One that had the name is unlinked, not truncated,
// so whoever has it open can go on reading it.
func (d *Dir) Create(name string) (process.File, error) {
	if err := d.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return d.openFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL)
}

// Open opens a file for reading and writing.
func (d *Dir) Open(name string) (process.File, error) { return d.openFile(name, os.O_RDWR) }

func (d *Dir) openFile(name string, flags int) (process.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var opened *os.File
	if err := d.withRoom(0, func() (err error) {
		opened, err = d.root.OpenFile(name, flags, fileMode)
		return err
	}); err != nil {
		return nil, err
	}
	f := &file{File: opened, dir: d}
	d.open[f] = struct{}{}
	return f, nil
}

// Rename moves a file atomically, over any that had the new name. It makes the folder that
// the new name may begin with, and syncs it, since SyncDir does not.
func (d *Dir) Rename(from, to string) error {
	folder, _, nested := strings.Cut(to, "/")
	if !nested {
		return d.withRoom(0, func() error { return d.root.Rename(from, to) })
	}
	if err := d.root.MkdirAll(folder, dirMode); err != nil {
		return err
	}
	if err := errors.Join(d.SyncDir(), d.root.Rename(from, to)); err != nil {
		return err
	}
	return syncDir(d.root.Open(folder))
}

// Remove deletes a file.
func (d *Dir) Remove(name string) error { return d.root.Remove(name) }

// SyncDir makes the creations, renames and removals so far durable.
func (d *Dir) SyncDir() error { return syncDir(d.root.Open(".")) }

// Close closes the files that are still open, and unlocks the directory.
func (d *Dir) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var errs []error
	for f := range d.open {
		errs = append(errs, f.File.Close())
	}
	clear(d.open)
	return errors.Join(append(errs, d.root.Close(), d.lock.Close())...)
}

type file struct {
	*os.File
	dir *Dir
}

func (f *file) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.dir.withRoom(offset+int64(len(p)), func() error {
		written, err := f.File.WriteAt(p[n:], offset+int64(n))
		n += written
		return err
	})
	return n, err
}

func (f *file) Sync() error { return markFull(syncData(f.File)) }

func (f *file) Evict(offset, length int64) { evict(f.File, offset, length) }

func (f *file) Close() error {
	f.dir.mu.Lock()
	delete(f.dir.open, f)
	f.dir.mu.Unlock()
	return f.File.Close()
}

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
