package host

import (
	"sync/atomic"

	"github.com/synod/synod/internal/base/process"
)

// A revocableDisk fails every operation but Close once it is revoked. Jobs are
// pure and have no context to watch, but they all handle disk errors, so this is
// how a long one is cut short.
type revocableDisk struct {
	disk    process.Disk
	revoked atomic.Bool
}

func (d *revocableDisk) List() ([]string, error) {
	if d.revoked.Load() {
		return nil, ErrStopped
	}
	return d.disk.List()
}

func (d *revocableDisk) Create(name string) (process.File, error) {
	if d.revoked.Load() {
		return nil, ErrStopped
	}
	return d.wrap(d.disk.Create(name))
}

func (d *revocableDisk) Open(name string) (process.File, error) {
	if d.revoked.Load() {
		return nil, ErrStopped
	}
	return d.wrap(d.disk.Open(name))
}

func (d *revocableDisk) Rename(from, to string) error {
	if d.revoked.Load() {
		return ErrStopped
	}
	return d.disk.Rename(from, to)
}

func (d *revocableDisk) Remove(name string) error {
	if d.revoked.Load() {
		return ErrStopped
	}
	return d.disk.Remove(name)
}

func (d *revocableDisk) SyncDir() error {
	if d.revoked.Load() {
		return ErrStopped
	}
	return d.disk.SyncDir()
}

func (d *revocableDisk) wrap(file process.File, err error) (process.File, error) {
	if err != nil {
		return nil, err
	}
	return &revocableFile{file: file, revoked: &d.revoked}, nil
}

type revocableFile struct {
	file    process.File
	revoked *atomic.Bool
}

func (f *revocableFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.revoked.Load() {
		return 0, ErrStopped
	}
	return f.file.ReadAt(p, offset)
}

func (f *revocableFile) WriteAt(p []byte, offset int64) (int, error) {
	if f.revoked.Load() {
		return 0, ErrStopped
	}
	return f.file.WriteAt(p, offset)
}

func (f *revocableFile) Size() (int64, error) {
	if f.revoked.Load() {
		return 0, ErrStopped
	}
	return f.file.Size()
}

func (f *revocableFile) Sync() error {
	if f.revoked.Load() {
		return ErrStopped
	}
	return f.file.Sync()
}

func (f *revocableFile) Evict(offset, length int64) { f.file.Evict(offset, length) }

func (f *revocableFile) Close() error { return f.file.Close() }
