package host

import (
	"time"

	"github.com/synod/synod/internal/base/process"
)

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
