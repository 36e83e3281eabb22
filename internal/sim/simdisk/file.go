package simdisk

import (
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
func (h *handle) usable(op string) error {
	switch {
	case h.boot != h.disk.boot || h.disk.dead:
		return pathError(op, h.name, ErrCrashed)
	case h.closed:
		return pathError(op, h.name, fs.ErrClosed)
	}
	return nil
}

// look counts an operation that changes nothing.
func (h *handle) look(op string) error {
	err := h.usable(op)
	if err == nil && !h.disk.step() {
		err = pathError(op, h.name, ErrCrashed)
	}
	return err
}

func (h *handle) Size() (int64, error) {
	if err := h.look("stat"); err != nil {
		return 0, err
	}
	return h.file.size(), nil
}

func (h *handle) ReadAt(p []byte, offset int64) (int, error) {
	if err := h.look("read"); err != nil {
		return 0, err
	}
	if offset < 0 {
		return 0, pathError("read", h.name, fs.ErrInvalid)
	}
	n := copy(p, h.file.cached[min(offset, h.file.size()):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (h *handle) WriteAt(p []byte, offset int64) (int, error) {
	err := h.usable("write")
	if err != nil {
		return 0, err
	}
	if offset < 0 || offset > maxFileSize-int64(len(p)) {
		return 0, pathError("write", h.name, fs.ErrInvalid)
	}
	d, size := h.disk, h.file.size()
	if fits := max(size+min(d.room(), maxFileSize)-offset, 0); fits < int64(len(p)) {
		p, err = p[:fits], ErrFull
	}
	if !d.step() {
		err = ErrCrashed
		if d.random.IntN(4) > 0 {
			p = p[:d.random.IntN(len(p)+1)]
		}
	}
	h.file.write(p, offset, d.random)
	if !h.file.unlinked {
		d.used += h.file.size() - size
	}
	return len(p), pathError("write", h.name, err)
}

func (h *handle) Sync() error {
	if err := h.usable("sync"); err != nil {
		return err
	}
	d := h.disk
	return d.mutate("sync", h.name, func() error {
		fails := d.syncsToFailure == 1
		d.syncsToFailure = max(d.syncsToFailure-1, 0)
		if fails {
			h.file.abandonDirty(newLuck(d.random))
			d.failedSync = h.name
			return ErrIO
		}
		h.file.sync()
		return nil
	})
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
