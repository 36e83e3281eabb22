package journal

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/synod/synod/internal/base/process"
)

var errReadOnly = errors.New("the journal was opened only to be read")

// Inspect recovers a journal that must stay as it is. It visits the same records
// and finds the same damage as Recover. Only Read and Close work on the result.
func Inspect(disk process.Disk, owner uint64, visit func(Record, Location) error) (*Journal, error) {
	r := Recovery{disk: disk, options: Options{Owner: owner}, visit: visit}
	if err := r.read(); err != nil {
		return nil, fmt.Errorf("reading the journal: %w", err)
	}
	file, err := disk.Open(r.id.name())
	if err != nil {
		return nil, fmt.Errorf("reading the journal: %w", err)
	}
	if r.repairs.Mended > 0 {
		file = mendedFile{file, r.data}
	}
	return &Journal{disk: disk, options: r.options, oldest: r.segments[0].number, current: r.id, file: file, failure: errReadOnly}, nil
}

// A mendedFile reads as the file would once recovery had mended it.
type mendedFile struct {
	process.File
	data []byte
}

func (f mendedFile) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(f.data).ReadAt(p, offset)
}
