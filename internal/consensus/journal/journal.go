package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/synod/synod/internal/base/process"
)

// Limits, in bytes. The last two keep every offset within 31 bits.
const (
	// MaxRecord bounds the head and batch of one record together.
	MaxRecord = 8 << 20
	// MaxGroup bounds the records of one Append, as stored.
	MaxGroup = 512 << 20
	// MaxSegmentSize bounds Options.SegmentSize.
	MaxSegmentSize = 1 << 30

	maxFileSize   = MaxSegmentSize + MaxGroup
	maxKeptBuffer = 4 << 20

	// DefaultSealLag is how far the seal may lag before the next group takes a new one
	// along. Doing that for every group would add a page to each sync, however small.
	DefaultSealLag = 32 << 10
)

var (
	// ErrDamaged reports that data which was once synced is wrong or missing.
	ErrDamaged = errors.New("the journal is damaged")
	// ErrVersion reports an intact file in a format that is not known here.
	ErrVersion = errors.New("unknown journal format")
)

// A Record is one entry of the journal. It has two parts so that a caller can
// put its own fields before a batch without copying it. Either may be empty.
type Record struct{ Head, Batch []byte }

// A Location says where a record is stored.
type Location struct {
	Segment      uint64
	Offset, Size uint32
}

// Options describe a journal.
type Options struct {
	// Owner is the data directory's random incarnation. Files of other owners
	// are never touched.
	Owner uint64
	// SegmentSize is the size at which a segment is full. It may differ from
	// one recovery to the next.
	SegmentSize int64
	// SealLag, unless zero, replaces [DefaultSealLag].
	SealLag int64
}

func (o Options) validate() error {
	if o.SegmentSize <= 0 || o.SegmentSize > MaxSegmentSize {
		return fmt.Errorf("journal segment size %d is not between 1 and %d", o.SegmentSize, MaxSegmentSize)
	}
	return nil
}

// A Journal is an open log. Its methods must be called one at a time. Once one
// of those that write has failed they all fail, since a sync that is tried
// again may succeed without writing anything. Recover it again to go on.
type Journal struct {
	disk    process.Disk
	options Options

	oldest   uint64 // the first segment that has not been released
	current  segmentID
	file     process.File // of current
	end      int64        // of current's records, all of them synced
	sealed   int64        // what current's seal says of end
	sealDue  bool         // the next group takes a seal along
	hasSpare bool
	failure  error

	buffer []byte // for encoding groups

	// Catching up reads many records of one old segment, so its file stays open.
	reading     process.File
	readingFrom segmentID
}

// Append makes a group of records durable, with one sync, and returns their
// locations. After an error any prefix of the group may survive.
func (j *Journal) Append(records []Record) (locations []Location, err error) {
	err = j.write(func() (err error) {
		locations, err = j.appendGroup(records)
		return err
	})
	return locations, err
}

func (j *Journal) appendGroup(records []Record) ([]Location, error) {
	size, err := groupSize(records)
	if err != nil || size == 0 {
		return nil, err
	}
	if j.end >= j.options.SegmentSize && j.end > recordsStart {
		if err := j.rollOver(); err != nil {
			return nil, err
		}
	}
	locations := make([]Location, len(records))
	group := slices.Grow(j.buffer[:0], int(size))
	for i, record := range records {
		start := len(group)
		offset := j.end + int64(start)
		group = j.current.appendRecord(group, record, offset, j.end)
		locations[i] = Location{Segment: j.current.number, Offset: uint32(offset), Size: uint32(len(group) - start)}
	}
	if cap(group) <= maxKeptBuffer {
		j.buffer = group
	}
	if err := j.sealEarlierGroups(); err != nil {
		return nil, err
	}
	if err := writeAndSync(j.file, group, j.end); err != nil {
		return nil, err
	}
	j.end += size
	return locations, nil
}

// SealWithNext makes the next Append seal the groups before it, at the cost of no
// further sync. Append does that unasked once they come to 32 KiB.
func (j *Journal) SealWithNext() { j.sealDue = true }

// sealEarlierGroups speaks only of what is synced already, so the seal is true
// whichever of it and the group reaches the disk first.
func (j *Journal) sealEarlierGroups() error {
	if unsealed := j.end - j.sealed; unsealed == 0 || unsealed < cmp.Or(j.options.SealLag, DefaultSealLag) && !j.sealDue {
		return nil
	}
	j.sealed, j.sealDue = j.end, false
	return stageSeal(j.file, j.current, seal{oldest: j.oldest, synced: j.end})
}

func groupSize(records []Record) (int64, error) {
	var size int64
	for _, record := range records {
		body := int64(len(record.Head)) + int64(len(record.Batch))
		if body > MaxRecord {
			return 0, fmt.Errorf("a record of %d bytes is over the limit of %d", body, MaxRecord)
		}
		size += storedSize(body)
	}
	if size > MaxGroup {
		return 0, fmt.Errorf("a group of %d bytes is over the limit of %d", size, MaxGroup)
	}
	return size, nil
}

// Seal records durably that everything appended so far was synced, so that damage
// to the last group cannot pass for an unsynced tail. It is for pauses and for
// shutdown, and costs one sync, or nothing if there is nothing new.
func (j *Journal) Seal() error {
	return j.write(func() error {
		if j.sealed == j.end {
			return nil
		}
		return j.sealCurrent(j.oldest)
	})
}

func (j *Journal) sealCurrent(oldest uint64) error {
	j.sealed = j.end
	return writeSeal(j.file, j.current, seal{oldest: oldest, synced: j.end})
}

// write runs a step that changes the disk, unless an earlier one has failed.
func (j *Journal) write(step func() error) error {
	if j.failure == nil {
		if err := step(); err != nil {
			j.failure = fmt.Errorf("writing the journal: %w", err)
		}
	}
	return j.failure
}

// Read returns a fresh copy of the record at a location that Append or Recover
// gave, and that has not been released.
func (j *Journal) Read(at Location) (Record, error) {
	if at.Segment < j.oldest || at.Segment > j.current.number || int64(at.Size) > storedSize(MaxRecord) {
		return Record{}, fmt.Errorf("no record at %+v: the journal holds segments %d to %d", at, j.oldest, j.current.number)
	}
	id, offset := j.current.sibling(at.Segment), int64(at.Offset)
	file, err := j.fileOf(id)
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}, id.damaged(offset, "the file is missing")
	} else if err != nil {
		return Record{}, fmt.Errorf("reading the journal: %w", err)
	}
	stored := make([]byte, at.Size)
	n, err := file.ReadAt(stored, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return Record{}, fmt.Errorf("reading the journal: %w", err)
	}
	record, _, ok := id.parseRecord(stored[:n], offset)
	if !ok {
		return Record{}, id.damaged(offset, "bad record")
	}
	return record, nil
}

func (j *Journal) fileOf(id segmentID) (process.File, error) {
	if id == j.current {
		return j.file, nil
	}
	if j.reading == nil || j.readingFrom != id {
		j.stopReading()
		file, err := j.disk.Open(id.name())
		if err != nil {
			return nil, err
		}
		j.reading, j.readingFrom = file, id
	}
	return j.reading, nil
}

func (j *Journal) stopReading() {
	if j.reading != nil {
		closeFile(j.reading)
		j.reading = nil
	}
}

// Close closes the journal's files. It does not seal.
func (j *Journal) Close() error {
	j.failure = fmt.Errorf("writing the journal: %w", fs.ErrClosed)
	j.stopReading()
	return j.file.Close()
}
