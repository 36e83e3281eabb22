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

// A reservedDisk does not fail for want of a file descriptor, which the program around
// a node can use up whatever the node's own listeners do. It holds a few spare ones, and
// gives one up for each file that it cannot otherwise open. With none left, it waits.
type reservedDisk struct {
	process.Disk
	logger  *slog.Logger
	stopped *atomic.Bool // ends the waiting

	mu     sync.Mutex
	spares []*os.File
}

func reserve(disk process.Disk, logger *slog.Logger, stopped *atomic.Bool) *reservedDisk {
	d := &reservedDisk{Disk: disk, logger: logger, stopped: stopped}
	if disk != nil {
		d.replenish()
	}
	return d
}

// replenish takes back as many spares as it can.
func (d *reservedDisk) replenish() {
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
func (d *reservedDisk) spend() bool {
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
func (d *reservedDisk) close() {
	for spent := true; spent; {
		spent = d.spend()
	}
}

// insist repeats an operation until it has had the descriptor that it needs.
func (d *reservedDisk) insist(operation func() error) error {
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

func (d *reservedDisk) List() (names []string, err error) {
	err = d.insist(func() error {
		names, err = d.Disk.List()
		return err
	})
	return names, err
}

func (d *reservedDisk) SyncDir() error { return d.insist(d.Disk.SyncDir) }

func (d *reservedDisk) Create(name string) (process.File, error) { return d.open(d.Disk.Create, name) }

func (d *reservedDisk) Open(name string) (process.File, error) { return d.open(d.Disk.Open, name) }

func (d *reservedDisk) open(how func(string) (process.File, error), name string) (process.File, error) {
	f := reservedFile{disk: d}
	err := d.insist(func() (err error) {
		f.File, err = how(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// A reservedFile leaves its descriptor to the spares, if they are short.
type reservedFile struct {
	process.File
	disk *reservedDisk
}

func (f reservedFile) Close() error {
	defer f.disk.replenish()
	return f.File.Close()
}
