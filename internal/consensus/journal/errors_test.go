package journal

import (
	"errors"
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/sim/simdisk"
)

// A flakyDisk fails one call, and works again afterwards. On a disk that stays dead,
// the next call would hide that an error had been ignored.
type flakyDisk struct {
	disk      process.Disk
	callsLeft int // before the one that fails
}

func (d *flakyDisk) failed() bool { return d.callsLeft < 0 }

func (d *flakyDisk) try(call func() error) error {
	if d.callsLeft--; d.callsLeft == -1 {
		return simdisk.ErrIO
	}
	return call()
}

func tryFor[T any](d *flakyDisk, call func() (T, error)) (result T, err error) {
	err = d.try(func() (err error) {
		result, err = call()
		return err
	})
	return result, err
}

func (d *flakyDisk) file(open func(string) (process.File, error), name string) (process.File, error) {
	file, err := tryFor(d, func() (process.File, error) { return open(name) })
	if err != nil {
		return nil, err
	}
	return flakyFile{file, d}, nil
}

func (d *flakyDisk) List() ([]string, error)                  { return tryFor(d, d.disk.List) }
func (d *flakyDisk) Create(name string) (process.File, error) { return d.file(d.disk.Create, name) }
func (d *flakyDisk) Open(name string) (process.File, error)   { return d.file(d.disk.Open, name) }
func (d *flakyDisk) SyncDir() error                           { return d.try(d.disk.SyncDir) }

func (d *flakyDisk) Rename(from, to string) error {
	return d.try(func() error { return d.disk.Rename(from, to) })
}

func (d *flakyDisk) Remove(name string) error {
	return d.try(func() error { return d.disk.Remove(name) })
}

type flakyFile struct {
	process.File
	disk *flakyDisk
}

func (f flakyFile) Size() (int64, error) { return tryFor(f.disk, f.File.Size) }
func (f flakyFile) Sync() error          { return f.disk.try(f.File.Sync) }

func (f flakyFile) ReadAt(p []byte, offset int64) (int, error) {
	return tryFor(f.disk, func() (int, error) { return f.File.ReadAt(p, offset) })
}

func (f flakyFile) WriteAt(p []byte, offset int64) (int, error) {
	return tryFor(f.disk, func() (int, error) { return f.File.WriteAt(p, offset) })
}

// A life takes a journal through every step that uses the disk.
type life struct {
	disk    process.Disk
	options Options
	journal *Journal
	places  []Location
}

func (l *life) steps() []func() error {
	create := func() error { return Create(l.disk, l.options, testSalt) }
	prepare := func() error { return PrepareSpare(l.disk, l.options) }
	adopt := func() error { return l.journal.AdoptSpare() }
	rollOver := func() error { return l.journal.rollOver() }
	sealAll := func() error { return l.journal.Seal() }
	release := func() error { return l.journal.Release(l.places[len(l.places)-1]) }
	steps := []func() error{create, create, l.reopen, l.append, prepare, adopt, rollOver}
	for range maxCopies + 1 {
		steps = append(steps, l.tear, l.reopen)
	}
	return append(steps, l.append, l.append, l.append, sealAll, l.read, l.inspect, release, l.reopen)
}

func ignore(Record, Location) error { return nil }

func (l *life) close() {
	if l.journal != nil {
		_ = l.journal.Close() // the test counts what stays open
		l.journal = nil
	}
}

func (l *life) reopen() error {
	l.close()
	r, err := Recover(l.disk, l.options, ignore)
	if err != nil {
		return err
	}
	var repairs Repairs
	l.journal, repairs, err = r.Resume()
	return errors.Join(err, repairs.CopyErr)
}

func (l *life) inspect() error {
	j, err := Inspect(l.disk, l.options.Owner, ignore)
	if err != nil {
		return err
	}
	return j.Close()
}

func (l *life) append() error {
	places, err := l.journal.Append([]Record{{Batch: make([]byte, 1100)}})
	l.places = append(l.places, places...)
	return err
}

func (l *life) read() error {
	_, err := l.journal.Read(l.places[0])
	return err
}

func (l *life) tear() error {
	_, err := l.journal.file.WriteAt([]byte("half a record"), l.journal.end)
	return err
}

func TestEveryDiskErrorReachesTheCaller(t *testing.T) {
	for call, failed := 0, true; failed; call++ {
		disk := simdisk.New(seeded(0))
		flaky := &flakyDisk{disk: disk, callsLeft: call}
		l := &life{disk: flaky, options: Options{SegmentSize: 2048}}
		for i, step := range l.steps() {
			err := step()
			if failed = flaky.failed(); !failed {
				must(t, err)
				continue
			}
			if !errors.Is(err, simdisk.ErrIO) || errors.Is(err, ErrDamaged) {
				t.Errorf("call %d failed in step %d, which returned: %v", call, i, err)
			}
			break
		}
		if l.close(); disk.Handles() != 0 {
			t.Errorf("with a failure of call %d, %d files stay open", call, disk.Handles())
		}
	}
}
