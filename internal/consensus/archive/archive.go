package archive

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"slices"

	"github.com/synod/synod/internal/base/process"
)

// ErrDamaged reports a file that does not hold the prefix that it should.
var ErrDamaged = errors.New("the archive is damaged")

// suspectZeros is how many zeros at the end of a file make Check verify it.
const suspectZeros = 32

// An Archive is a machine.Archive. Appends wait in memory until Flush.
type Archive struct {
	file    process.File
	flushed int64
	waiting []byte
	hash    hash.Hash
}

// New returns an empty archive in a file. With no file it stays in memory.
func New(file process.File) *Archive { return &Archive{file: file, hash: sha256.New()} }

// Check returns [ErrDamaged] if the file that should hold a durable prefix
// is missing or too short, or if its end has been zeroed. It changes nothing.
func Check(disk process.Disk, name string, durable Prefix) error {
	if durable.Size == 0 {
		return nil
	}
	file, err := disk.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is missing", ErrDamaged, name)
	} else if err != nil {
		return err
	}
	if err := errors.Join(checkEnd(file, durable), file.Close()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// checkEnd reads the whole file only if it ends in zeros, which may be its owner's own.
func checkEnd(file process.File, durable Prefix) error {
	size, err := file.Size()
	if err != nil {
		return err
	}
	if size < durable.Size {
		return fmt.Errorf("%w: it has %d bytes of %d", ErrDamaged, size, durable.Size)
	}
	end := make([]byte, min(durable.Size, suspectZeros))
	if n, err := file.ReadAt(end, durable.Size-int64(len(end))); n < len(end) {
		return err
	}
	if slices.Max(end) > 0 {
		return nil
	}
	return Verify(file, Prefix{}, durable)
}

// Open opens a file that has passed Check, and makes it if it is missing.
func Open(disk process.Disk, name string) (process.File, error) {
	file, err := disk.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = disk.Create(name)
	}
	if err != nil {
		return nil, err
	}
	if err := disk.SyncDir(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Append adds a copy of p.
func (a *Archive) Append(p []byte) {
	a.waiting = append(a.waiting, p...)
	a.hash.Write(p)
}

// Size returns the number of bytes appended.
func (a *Archive) Size() int64 { return a.flushed + int64(len(a.waiting)) }

// ReadAt implements io.ReaderAt.
func (a *Archive) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	if offset < a.flushed {
		want := int(min(int64(len(p)), a.flushed-offset))
		if n, err = a.file.ReadAt(p[:want], offset); n < want {
			return n, err
		}
	}
	if from := offset + int64(n) - a.flushed; from >= 0 && from < int64(len(a.waiting)) {
		n += copy(p[n:], a.waiting[from:])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Flush writes what has been appended, and does not sync it.
func (a *Archive) Flush() error {
	if a.file == nil || len(a.waiting) == 0 {
		return nil
	}
	if _, err := a.file.WriteAt(a.waiting, a.flushed); err != nil {
		return err
	}
	a.flushed, a.waiting = a.Size(), a.waiting[:0]
	return nil
}

// Prefix returns all that has been appended so far.
func (a *Archive) Prefix() Prefix { return prefixOf(a.Size(), a.hash) }

// Resume goes on from a prefix, up to which the file is complete.
func (a *Archive) Resume(m Prefix) (err error) {
	if a.file == nil && m.Size > 0 {
		return errors.New("the state has an archive, which is not at hand")
	}
	a.flushed, a.waiting = m.Size, nil
	a.hash, err = m.resume()
	return err
}
