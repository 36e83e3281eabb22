package simdisk

import (
	"errors"
	"io"
	"io/fs"
)

// maxFileSize keeps a stray offset from taking all the memory.
const maxFileSize = 4 << 30

// A handle is an open file.
type handle struct {
	disk   *Disk
	file   *inode
	name   string
	boot   int
	closed bool
}

func (d *Disk) newHandle(name string, file *inode) *handle {
	d.handles++
	return &handle{disk: d, file: file, name: name, boot: d.boot}
}

// usable returns the reason, if any, why the handle cannot start an operation.
func (h *handle) usable(op Op) error {
	switch {
	case h.boot != h.disk.boot || h.disk.dead:
		return pathError(op, h.name, ErrCrashed)
	case h.closed:
		return pathError(op, h.name, fs.ErrClosed)
	}
	return nil
}

// look counts an operation that changes nothing.
func (h *handle) look(op Op) error {
	if err := h.usable(op); err != nil {
		return err
	}
	return h.disk.look(op, h.name)
}

func (h *handle) Size() (int64, error) {
	if err := h.look(Stat); err != nil {
		return 0, err
	}
	return h.file.size(), nil
}

func (h *handle) ReadAt(p []byte, offset int64) (int, error) {
	if err := h.look(Read); err != nil {
		return 0, err
	}
	if offset < 0 {
		return 0, pathError(Read, h.name, fs.ErrInvalid)
	}
	n := copy(p, h.file.cached[min(offset, h.file.size()):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (h *handle) WriteAt(p []byte, offset int64) (int, error) {
	err := h.usable(Write)
	if err != nil {
		return 0, err
	}
	if offset < 0 || offset > maxFileSize-int64(len(p)) {
		return 0, pathError(Write, h.name, fs.ErrInvalid)
	}
	d, size := h.disk, h.file.size()
	if fits := max(size+min(d.room(), maxFileSize)-offset, 0); fits < int64(len(p)) {
		p, err = p[:fits], ErrFull
	}
	if failed := d.look(Write, h.name); failed != nil {
		err = errors.Unwrap(failed)
		if d.random.IntN(4) > 0 {
			p = p[:d.random.IntN(len(p)+1)]
		}
	}
	h.file.write(p, offset, d.random)
	if !h.file.unlinked {
		d.used += h.file.size() - size
	}
	return len(p), pathError(Write, h.name, err)
}

func (h *handle) Sync() error {
	if err := h.usable(Sync); err != nil {
		return err
	}
	d := h.disk
	err := d.look(Sync, h.name)
	switch {
	case errors.Is(err, ErrIO):
		h.file.abandonDirty(newLuck(d.random))
		d.failedSync = h.name
	case err == nil || d.random.IntN(2) == 0:
		h.file.sync()
	}
	return err
}

// Evict does nothing, which a real system may do too.
func (*handle) Evict(_, _ int64) {}

func (h *handle) Close() error {
	err := h.usable("close")
	if err == nil {
		h.closed = true
		h.disk.handles--
	}
	return err
}
