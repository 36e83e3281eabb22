package simdisk

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/synod/synod/internal/base/process"
)

// The methods in this file are the experimenter's. They are not counted as
// operations, and they work while the process is dead.

var (
	// ErrCrashed is the result of every operation of a process that has died.
	ErrCrashed = errors.New("simulated crash")
	// ErrIO is the result of an operation that was made to fail.
	ErrIO = errors.New("simulated input/output error")
	// ErrFull is the result of needing space that the disk does not have.
	ErrFull = process.ErrFull
)

// DieAfter lets n more operations run, and kills the process in the next. That
// one may have all, part or none of its effect. It and all later ones fail with
// ErrCrashed, until Crash, PowerCut or Wipe. Every method of [process.Disk] and
// [process.File] is an operation, except Close.
func (d *Disk) DieAfter(n int) { d.fatal = d.operations + min(n, never-d.operations) }

// Dead reports whether the death that DieAfter arranged has happened.
func (d *Disk) Dead() bool { return d.dead }

// Crash ends the process and readies the disk for the next. Open handles die, a
// death or failure still to come is called off, and the page cache stays.
func (d *Disk) Crash() {
	d.boot++
	d.handles, d.fatal, d.dead, d.failing, d.failed, d.failedSync = 0, never, false, false, nil, ""
}

// PowerCut is a Crash that loses the page cache. Any subset survives of the
// unsynced sectors, growth and directory changes, and a sector may be torn.
func (d *Disk) PowerCut() {
	d.Crash()
	l := newLuck(d.random)
	for _, c := range d.pending {
		if l.survives() {
			d.persist(c)
		}
	}
	d.cached, d.pending, d.used = maps.Clone(d.durable), nil, 0
	for _, name := range d.cached.names() {
		file := d.cached[name]
		file.cutPower(newLuck(d.random))
		file.unlinked = false
		d.used += file.size()
	}
}

// Wipe is a Crash that leaves the disk empty.
func (d *Disk) Wipe() {
	d.Crash()
	d.cached, d.durable, d.pending, d.used = directory{}, directory{}, nil, 0
}

// FailSyncAfter lets n syncs of files succeed, and fails the next with ErrIO. As on Linux, the
// file's dirty sectors are marked clean although any of them may be unwritten:
// reads show the new bytes until a power cut, and a second Sync does not help.
func (d *Disk) FailSyncAfter(n int) { d.Fail(Failure{Op: Sync, After: n}) }

// FailedSync names the last file whose sync has failed in this process, or is empty.
func (d *Disk) FailedSync() string { return d.failedSync }

// SetFull turns on or off the refusal to create files and to grow them.
func (d *Disk) SetFull(full bool) { d.full = full }

// SetCapacity limits the total size of the files. Zero lifts the limit.
func (d *Disk) SetCapacity(bytes int64) { d.capacity = cmp.Or(bytes, math.MaxInt64) }

// Rot flips a random bit of the byte at offset, on the disk and in the cache.
func (d *Disk) Rot(name string, offset int64) error {
	file, err := d.target("rot", name, offset)
	if err != nil {
		return err
	}
	bit := byte(1) << d.random.IntN(8)
	file.cached[offset] ^= bit
	file.durable[offset] ^= bit
	return nil
}

// RotAnywhere is Rot at a random offset, which it returns.
func (d *Disk) RotAnywhere(name string) (int64, error) {
	file, err := d.target("rot", name, 0)
	if err != nil {
		return 0, err
	}
	offset := d.random.Int64N(file.size())
	return offset, d.Rot(name, offset)
}

// Zero clears a file from offset to its end, on the disk and in the cache.
func (d *Disk) Zero(name string, offset int64) error {
	file, err := d.target("zero", name, offset)
	if err != nil {
		return err
	}
	clear(file.cached[offset:])
	clear(file.durable[offset:])
	return nil
}

// Cut shortens a file to size, on the disk and in the cache.
func (d *Disk) Cut(name string, size int64) error {
	file, err := d.target("cut", name, size)
	if err != nil {
		return err
	}
	d.used -= file.size() - size
	file.cut(size)
	return nil
}

// Overwrite puts bytes into a file, on the disk and in the cache. The file grows if it must.
func (d *Disk) Overwrite(name string, b []byte, offset int64) error {
	file, ok := d.cached[name]
	if !ok {
		return pathError("overwrite", name, fs.ErrNotExist)
	}
	if end := offset + int64(len(b)); end > file.size() {
		d.used += end - file.size()
		file.resize(end)
		file.durableSize = end
	}
	copy(file.cached[offset:], b)
	copy(file.durable[offset:], b)
	return nil
}

// target returns the named file, if it has a byte at offset.
func (d *Disk) target(op Op, name string, offset int64) (*inode, error) {
	file, ok := d.cached[name]
	if !ok {
		return nil, pathError(op, name, fs.ErrNotExist)
	}
	if offset < 0 || offset >= file.size() {
		return nil, pathError(op, name, fs.ErrInvalid)
	}
	return file, nil
}

// Clone returns an independent disk in the same state, unsynced changes and
// pending faults included, with no handles open. It draws from random.
func (d *Disk) Clone(random *rand.Rand) *Disk {
	copies := map[*inode]*inode{}
	copyOf := func(file *inode) *inode {
		if copies[file] == nil {
			copies[file] = file.clone()
		}
		return copies[file]
	}
	c := *d
	c.random, c.handles = random, 0
	c.cached, c.durable, c.pending = directory{}, directory{}, nil
	for _, name := range d.cached.names() {
		c.cached[name] = copyOf(d.cached[name])
	}
	for _, name := range d.durable.names() {
		c.durable[name] = copyOf(d.durable[name])
	}
	for _, p := range d.pending {
		c.pending = append(c.pending, change{copyOf(p.file), p.name})
	}
	return &c
}

// Names returns the names of the files, sorted.
func (d *Disk) Names() []string { return d.cached.names() }

// Contents returns a copy of what reading a file would show, or nil if there is
// no such file.
func (d *Disk) Contents(name string) []byte {
	if file, ok := d.cached[name]; ok {
		return slices.Clone(file.cached)
	}
	return nil
}

// Equal reports whether two disks show the same files, with the same contents.
func (d *Disk) Equal(other *Disk) bool {
	return maps.EqualFunc(d.cached, other.cached, func(a, b *inode) bool { return slices.Equal(a.cached, b.cached) })
}

// Used returns the total size of the files.
func (d *Disk) Used() int64 { return d.used }

// Operations returns how many operations have been started.
func (d *Disk) Operations() int { return d.operations }

// Handles returns how many handles are open.
func (d *Disk) Handles() int { return d.handles }

// Free returns by how many bytes the files may grow.
func (d *Disk) Free() int64 { return d.room() }

// Size returns that of a file that exists.
func (d *Disk) Size(name string) int64 { return d.cached[name].size() }
