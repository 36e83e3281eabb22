package simdisk

import (
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/synod/synod/internal/base/process"
)

// A Disk is one node's data directory.
type Disk struct {
	random *rand.Rand

	cached  directory
	durable directory
	pending []change // from durable to cached, in order

	boot       int // handles of an earlier boot are dead
	handles    int
	operations int
	fatal      int // the number of the operation that kills the process
	dead       bool

	failure    Failure
	failing    bool // the failure is still to come
	failed     *fs.PathError
	failedSync string
	full       bool
	capacity   int64
	used       int64
}

var _ process.Disk = (*Disk)(nil)

const never = math.MaxInt

// New returns an empty disk that draws all its choices from random.
func New(random *rand.Rand) *Disk {
	return &Disk{random: random, cached: directory{}, durable: directory{}, fatal: never, capacity: math.MaxInt64}
}

type directory map[string]*inode

func (dir directory) names() []string { return slices.Sorted(maps.Keys(dir)) }

// A change creates, renames or removes a file: it gives the file a name, or
// none. It means the same whichever of the changes before it were lost.
type change struct {
	file *inode
	name string
}

func (d *Disk) persist(c change) {
	if d.durable[c.file.durableName] == c.file {
		delete(d.durable, c.file.durableName)
	}
	c.file.durableName = c.name
	if c.name != "" {
		d.durable[c.name] = c.file
	}
}

// List returns the names of the files, sorted.
func (d *Disk) List() ([]string, error) {
	if err := d.look(List, "."); err != nil {
		return nil, err
	}
	return d.cached.names(), nil
}

// Create opens an empty file, in place of any that had the name.
func (d *Disk) Create(name string) (process.File, error) {
	file := &inode{}
	err := d.mutate(Create, name, func() error {
		if d.room() == 0 {
			return ErrFull
		}
		return d.link(name, file)
	})
	if err != nil {
		return nil, err
	}
	return d.newHandle(name, file), nil
}

// Open opens a file for reading and writing.
func (d *Disk) Open(name string) (process.File, error) {
	if err := d.look(Open, name); err != nil {
		return nil, err
	}
	file, ok := d.cached[name]
	if !ok {
		return nil, pathError(Open, name, fs.ErrNotExist)
	}
	return d.newHandle(name, file), nil
}

// Rename moves a file atomically, over any that had the new name.
func (d *Disk) Rename(from, to string) error {
	return d.mutate(Rename, from, func() error {
		file, ok := d.cached[from]
		if !ok {
			return fs.ErrNotExist
		} else if from == to {
			return nil
		}
		if err := d.link(to, file); err != nil {
			return err
		}
		delete(d.cached, from)
		return nil
	})
}

// Remove deletes a file. Handles that are open on it go on working.
func (d *Disk) Remove(name string) error {
	return d.mutate(Remove, name, func() error {
		file, ok := d.cached[name]
		if !ok {
			return fs.ErrNotExist
		}
		d.unlink(name)
		d.pending = append(d.pending, change{file: file})
		return nil
	})
}

// SyncDir makes the creations, renames and removals so far durable.
func (d *Disk) SyncDir() error {
	return d.mutate(SyncDir, ".", func() error {
		for _, c := range d.pending {
			d.persist(c)
		}
		d.pending = nil
		return nil
	})
}

func (d *Disk) link(name string, file *inode) error {
	if name == "" {
		return fs.ErrInvalid
	}
	d.unlink(name)
	d.cached[name] = file
	d.pending = append(d.pending, change{file, name})
	return nil
}

func (d *Disk) unlink(name string) {
	if file, ok := d.cached[name]; ok {
		file.unlinked = true
		d.used -= file.size()
		delete(d.cached, name)
	}
}

// room returns by how many bytes the files may grow.
func (d *Disk) room() int64 {
	if d.full {
		return 0
	}
	return max(d.capacity-d.used, 0)
}

// step counts an operation, and reports whether the process lives through it.
func (d *Disk) step() bool {
	d.dead = d.dead || d.operations >= d.fatal
	d.operations++
	return !d.dead
}

// mutate runs an operation that is all or nothing. If it fails, or the process
// dies in it, it may have been either.
func (d *Disk) mutate(op Op, name string, effect func() error) error {
	wasDead := d.dead
	err := d.look(op, name)
	if err == nil {
		return pathError(op, name, effect())
	}
	if !wasDead && d.random.IntN(2) == 0 {
		_ = effect() // nobody hears how it went
	}
	return err
}

func pathError(op Op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op), Path: name, Err: err}
}
