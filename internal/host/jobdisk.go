package host

import (
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/synod/synod/internal/base/process"
)

const (
	// spareDescriptors is more than all lanes open beyond the files that stay open.
	spareDescriptors = 8
	descriptorPause  = 20 * time.Millisecond
)

// A jobDisk is the disk as jobs see it.
//
// It does not fail for want of a file descriptor, which the program around
// a node can use up whatever the node's own listeners do. It holds a few spare ones, and
// gives one up for each file that it cannot otherwise open. With none left, it waits.
//
// Once it is stopped, it fails every operation but Close. Jobs are pure and have no context
// to watch, but they all handle disk errors, so this is how a long one is cut short.
type jobDisk struct {
	disk    process.Disk
	logger  *slog.Logger
	stopped atomic.Bool

	mu     sync.Mutex
	spares []*os.File
}

func newJobDisk(disk process.Disk, logger *slog.Logger) *jobDisk {
	d := &jobDisk{disk: disk, logger: logger}
	if disk != nil {
		d.replenish()
	}
	return d
}

// replenish takes back as many spares as it can.
func (d *jobDisk) replenish() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.spares) < spareDescriptors && !d.stopped.Load() {
		spare, err := os.Open(os.DevNull)
		if err != nil {
			return
		}
		d.spares = append(d.spares, spare)
	}
}

// spend frees a spare, and reports whether there was one.
func (d *jobDisk) spend() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.spares) == 0 {
		return false
	}
	_ = d.spares[0].Close() // it holds no data
	d.spares = d.spares[1:]
	return true
}

// close frees the spares, once the disk is stopped.
func (d *jobDisk) close() {
	for spent := true; spent; {
		spent = d.spend()
	}
}

// insist repeats an operation until it has had the descriptor that it needs.
func (d *jobDisk) insist(operation func() error) error {
	defer d.replenish()
	for warned := false; !d.stopped.Load(); {
		err := operation()
		if !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
			return err
		}
		if d.spend() {
			continue
		}
		if !warned {
			d.logger.Warn("the disk's work waits for a file descriptor; raise the limit on open files", "cause", err)
			warned = true
		}
		time.Sleep(descriptorPause)
	}
	return ErrStopped
}

func (d *jobDisk) List() (names []string, err error) {
	err = d.insist(func() error {
		names, err = d.disk.List()
		return err
	})
	return names, err
}

func (d *jobDisk) Rename(from, to string) error {
	if d.stopped.Load() {
		return ErrStopped
	}
	return d.disk.Rename(from, to)
}

func (d *jobDisk) Remove(name string) error {
	if d.stopped.Load() {
		return ErrStopped
	}
	return d.disk.Remove(name)
}

func (d *jobDisk) SyncDir() error { return d.insist(d.disk.SyncDir) }

func (d *jobDisk) Create(name string) (process.File, error) { return d.open(d.disk.Create, name) }

func (d *jobDisk) Open(name string) (process.File, error) { return d.open(d.disk.Open, name) }

func (d *jobDisk) open(how func(string) (process.File, error), name string) (process.File, error) {
	f := jobFile{disk: d}
	err := d.insist(func() (err error) {
		f.File, err = how(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

type jobFile struct {
	process.File
	disk *jobDisk
}

func (f jobFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.disk.stopped.Load() {
		return 0, ErrStopped
	}
	return f.File.ReadAt(p, offset)
}

func (f jobFile) WriteAt(p []byte, offset int64) (int, error) {
	if f.disk.stopped.Load() {
		return 0, ErrStopped
	}
	return f.File.WriteAt(p, offset)
}

func (f jobFile) Size() (int64, error) {
	if f.disk.stopped.Load() {
		return 0, ErrStopped
	}
	return f.File.Size()
}

func (f jobFile) Sync() error {
	if f.disk.stopped.Load() {
		return ErrStopped
	}
	return f.File.Sync()
}

// Close leaves the descriptor to the spares, if they are short.
func (f jobFile) Close() error {
	defer f.disk.replenish()
	return f.File.Close()
}

// A yieldingDisk lets other goroutines run between the writes to a new file. Go has no
// priorities, and would let a snapshot keep a processor for 10 ms at a time while
// calls queue up behind it. In an idle member, yielding costs next to nothing.
type yieldingDisk struct {
	process.Disk
	yield func()
}

func (d yieldingDisk) Create(name string) (process.File, error) {
	file, err := d.Disk.Create(name)
	if err != nil {
		return nil, err
	}
	return &yieldingFile{File: file, yield: d.yield, created: time.Now()}, nil
}

type yieldingFile struct {
	process.File
	yield   func()
	created time.Time
	yielded time.Duration
}

// WriteAt yields for half of the file's life at most. The log grows until a
// snapshot is done, so one that always gave way could fill the disk.
func (f *yieldingFile) WriteAt(p []byte, offset int64) (int, error) {
	if now := time.Now(); 2*f.yielded <= now.Sub(f.created) {
		f.yield()
		f.yielded += time.Since(now)
	}
	return f.File.WriteAt(p, offset)
}
