package snapshot

import (
	"io"
	"slices"
	"testing"

	"github.com/synod/synod/internal/base/process"
)

// A watchedDisk notes what is evicted from its one file.
type watchedDisk struct {
	process.Disk
	evicted [][2]int64
	early   bool // before it was synced, when a system would keep it
}

type watchedFile struct {
	process.File
	disk   *watchedDisk
	synced int64
}

func (d *watchedDisk) Create(name string) (process.File, error) {
	file, err := d.Disk.Create(name)
	return &watchedFile{File: file, disk: d}, err
}

func (d *watchedDisk) Open(name string) (process.File, error) {
	file, err := d.Disk.Open(name)
	if err != nil {
		return nil, err
	}
	size, err := file.Size()
	return &watchedFile{file, d, size}, err
}

func (f *watchedFile) Sync() (err error) {
	if err = f.File.Sync(); err == nil {
		f.synced, err = f.Size()
	}
	return err
}

func (f *watchedFile) Evict(offset, length int64) {
	f.disk.evicted = append(f.disk.evicted, [2]int64{offset, length})
	f.disk.early = f.disk.early || offset+length > f.synced
}

func TestWritingAndRestoringEvictButVerifyingDoesNot(t *testing.T) {
	disk := &watchedDisk{Disk: newDisk(0)}
	expect := func(step string, want ...[2]int64) {
		t.Helper()
		if !slices.Equal(disk.evicted, want) || disk.early {
			t.Errorf("%s evicts %v (unsynced: %v), want %v", step, disk.evicted, disk.early, want)
		}
		disk.evicted = nil
	}
	whole := [][2]int64{{0, evictionStep}, {evictionStep, evictionStep}}

	_, err := Write(disk, name, nil, careless(noise(evictionStep*5/2), 1000))
	must(t, err)
	expect("writing", whole...)

	_, err = Read(disk, name, readNothing)
	must(t, err)
	expect("verifying")

	_, err = Read(disk, name, func(_ []byte, body io.Reader) error {
		_, err := io.Copy(io.Discard, body)
		return err
	})
	must(t, err)
	expect("restoring", whole...)
}
