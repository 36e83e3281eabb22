package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/synod/synod/internal/base/process"
)

// Recovery first reads and judges, and writes only if it has found no damage.
// The tail is the last segment from its first bad record on.
//
//	What it finds                                  Verdict
//	---------------------------------------------  -------------------------------
//	no segment, or a gap in their numbers          damage
//	a bad header                                   damage: synced before the rename
//	a good header with another salt                damage
//	a good header of another version               ErrVersion
//	a file shorter than its header says            damage
//	a first segment that passes no check           damage
//	the same, where a frame seems to begin it      ErrVersion: its checks are others
//	a bad record before the next's previousEnd     damage
//	the last seal is closed                        damage: the last segment is lost
//	the last seal's oldest segment is absent       damage: it was not released
//	segments older than the last seal's oldest     unfinished release: keep them
//	the last seal is zeroed or written over        damage
//	the last seal is bad in another way            torn: go by the records alone
//	the last segment has no records                unfinished rollover: finish it
//	the last seal says part of the tail is synced  damage
//	a frame in the tail says so                    damage
//	the tail's first record has one wrong bit      it may have been synced: mend it
//	any other tail, good records in it or not      never synced: keep a copy, erase it

// Recover reads and judges a journal, and changes nothing. It calls visit for each
// record in order. A record's bytes are valid only during that call. If Recover or
// Resume fails, what was visited must be discarded. It holds one segment in memory
// at a time, and no file open.
func Recover(disk process.Disk, options Options, visit func(Record, Location) error) (*Recovery, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	r := &Recovery{disk: disk, options: options, visit: visit}
	if err := r.read(); err != nil {
		return nil, fmt.Errorf("opening the journal: %w", err)
	}
	return r, nil
}

// Resume makes durable what was visited, drops the tail, and returns a journal that
// goes on from there. It may be called once.
func (r *Recovery) Resume() (*Journal, Repairs, error) {
	j, err := r.resume()
	if r.data = nil; err != nil {
		return nil, r.repairs, fmt.Errorf("recovering the journal: %w", err)
	}
	return j, r.repairs, nil
}

// Repairs says what recovery did to the end of the last segment.
type Repairs struct {
	// Segment is the name of that file.
	Segment string
	// Mended counts the records in which a bit was put right.
	Mended int
	// Dropped is how many bytes of an unfinished write were erased, from Offset on.
	Offset, Dropped int64
	// Copy names the file that keeps them, unless CopyErr says why none could be made.
	Copy    string
	CopyErr error
}

// A Recovery is a journal that has been read and found sound, and not yet written to.
type Recovery struct {
	disk    process.Disk
	options Options
	visit   func(Record, Location) error

	segments []segmentID
	repairs  Repairs

	// About the segment that was read last.
	id     segmentID
	header header
	data   []byte // the whole file
	end    int64  // of the good records
	synced int64  // what lies before this offset is known to be on the disk as it is in data
}

func (r *Recovery) read() (err error) {
	if r.segments, err = listSegments(r.disk, r.options.Owner); err != nil {
		return err
	}
	if len(r.segments) == 0 {
		return fmt.Errorf("%w: no segment %s is left", ErrDamaged, fileName(r.options.Owner, "*"))
	}
	for i, id := range r.segments {
		previous, previousEnd := r.id, r.end
		if i > 0 && id.number != previous.number+1 {
			return r.missing(previous.number + 1)
		}
		if err := r.load(id); err != nil {
			return err
		}
		if i > 0 && r.id.key.salt != previous.key.salt {
			return id.damaged(0, "the header is another journal's")
		}
		if i > 0 && r.header.previousEnd != previousEnd {
			return previous.damaged(previousEnd, fmt.Sprintf("the good records end here, and should end at %d", r.header.previousEnd))
		}
		if err := r.replay(); err != nil {
			return err
		}
	}
	if err := r.judgeSeal(); err != nil {
		return err
	}
	if err := r.judgeTail(); err != nil {
		return err
	}
	return r.mendTail()
}

// proveChecks makes sure that this program's checks are those of the first segment.
// Otherwise all its records would pass for a tail, and its seal for a torn one. A seal
// changes only once there are records, and the first segment's are never dropped, so
// no crash leaves that segment without either.
func (r *Recovery) proveChecks() error {
	if _, ok := r.id.parseSeal(r.data[sealOffset:]); ok {
		return nil
	}
	for range r.id.frames(r.data, recordsStart) {
		return nil
	}
	if r.id.beginsFrame(r.data[recordsStart:]) {
		return fmt.Errorf("%w: file %s has a sound header and holds records, but none passes this program's checks; "+
			"run the build that wrote it, or restore a backup", ErrVersion, r.id.name())
	}
	return r.id.damaged(sealOffset, "neither the seal nor any record is left")
}

func (r *Recovery) missing(number uint64) error {
	return r.id.sibling(number).damaged(0, "the file is missing")
}

// load reads a segment and checks its header.
func (r *Recovery) load(id segmentID) error {
	file, size, err := openWithSize(r.disk.Open, id.name())
	if err != nil {
		return err
	}
	defer closeFile(file)
	if size > maxFileSize {
		return id.damaged(maxFileSize, "the file is longer than any segment")
	}
	if int64(cap(r.data)) < size {
		// Segments differ a little in size. The slack lets them share a buffer.
		r.data = make([]byte, size+size/8)
	}
	n, err := file.ReadAt(r.data[:size], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	r.data = r.data[:n]
	if r.header, err = id.parseHeader(r.data); err != nil {
		return err
	}
	if id.key, err = newKey(id.owner, r.header.salt); err != nil {
		return err
	}
	r.id, r.end, r.synced = id, recordsStart, recordsStart
	if size = int64(len(r.data)); size < r.header.size {
		return id.damaged(size, fmt.Sprintf("the file ends here, and had %d bytes", r.header.size))
	}
	if id.number == r.segments[0].number {
		return r.proveChecks()
	}
	return nil
}

// replay visits the loaded segment's records from r.end on, up to the first bad one.
func (r *Recovery) replay() error {
	for {
		record, f, ok := r.id.parseRecord(r.data[r.end:], r.end)
		if !ok {
			return nil
		}
		at := Location{Segment: r.id.number, Offset: uint32(r.end), Size: uint32(f.storedSize())}
		if err := r.visit(record, at); err != nil {
			return err
		}
		r.end += f.storedSize()
		r.synced = max(r.synced, f.synced)
	}
}

func (r *Recovery) judgeSeal() error {
	s, ok := r.id.parseSeal(r.data[sealOffset:])
	switch {
	case !ok && mayBeTorn(r.data[sealOffset:recordsStart]):
		return nil
	case !ok:
		return r.id.damaged(sealOffset, "the seal has been written over")
	case s.closed:
		return r.missing(r.id.number + 1)
	case s.oldest < r.segments[0].number:
		return r.missing(s.oldest)
	case s.synced > r.end:
		return r.id.damaged(r.end, fmt.Sprintf("bad record, in data sealed up to %d", s.synced))
	}
	r.synced = max(r.synced, s.synced)
	return nil
}

// judgeTail looks for a witness that the first bad record had been synced.
func (r *Recovery) judgeTail() error {
	for offset, f := range r.id.frames(r.data, r.end) {
		if f.synced > r.end {
			return r.id.damaged(r.end, fmt.Sprintf("bad record, synced before the one at %d was written", offset))
		}
	}
	return nil
}

// mendTail takes from the tail what can be told for certain. To keep a record is
// always safe, whereas one that is dropped may have been acknowledged.
func (r *Recovery) mendTail() error {
	synced := r.synced
	for r.id.mend(r.data[r.end:], r.end) {
		r.repairs.Mended++
		if err := r.replay(); err != nil {
			return err
		}
	}
	r.synced = synced
	r.repairs.Segment, r.repairs.Offset, r.repairs.Dropped = r.id.name(), r.end, r.writtenEnd()-r.end
	return nil
}

// writtenEnd returns where the traces of an unfinished write end. Until a segment has
// been released, those are all bytes but zeros. After that the file may show a former
// life, from which only frames set them apart.
func (r *Recovery) writtenEnd() int64 {
	inUse := r.end + lengthInUse(r.data[r.end:])
	if r.segments[0].number == 1 {
		return inUse
	}
	end := r.end
	for offset, f := range r.id.frames(r.data, r.end) {
		end = min(offset+f.storedSize(), int64(len(r.data)))
	}
	if r.id.beginsFrame(r.data[end:]) { // a bad one, so its length is unknown
		return max(end, inUse)
	}
	return end
}

// resume makes the disk hold what was read, and returns a journal that goes on
// from there. Each step is harmless if it is cut short or done twice.
func (r *Recovery) resume() (*Journal, error) {
	j := &Journal{disk: r.disk, options: r.options, oldest: r.segments[0].number, current: r.id, end: r.end}
	// The names that were listed may not be durable, and seals will vouch for them.
	err := r.disk.SyncDir()
	if err != nil {
		return nil, err
	}
	if err := r.copyDropped(); err != nil {
		return nil, err
	}
	if err := r.finishRollover(); err != nil {
		return nil, err
	}
	if j.hasSpare, err = holdsAtLeast(r.disk, j.spareName(), r.options.SegmentSize); err != nil {
		return nil, err
	}
	if j.file, err = r.disk.Open(r.id.name()); err != nil {
		return nil, err
	}
	if err = r.rewriteTail(j.file); err == nil {
		err = j.sealCurrent(j.oldest)
	}
	if err != nil {
		closeFile(j.file)
		return nil, err
	}
	return j, nil
}

// finishRollover closes the segment before an empty last one. It does so even
// if that looks done, as the seal may be in the page cache only.
func (r *Recovery) finishRollover() error {
	if r.end > recordsStart || len(r.segments) == 1 {
		return nil
	}
	id := r.id.sibling(r.id.number - 1)
	file, err := r.disk.Open(id.name())
	if err != nil {
		return err
	}
	defer closeFile(file)
	return writeSeal(file, id, seal{oldest: r.segments[0].number, synced: r.header.previousEnd, closed: true})
}

// rewriteTail writes all that is not known to be synced: the good records as
// they are, then zeros. After a failed sync the page cache shows bytes that the
// disk lacks, so even what reads as zeros is written. A dropped record that was
// left on the disk could come back behind a new one of the right length.
func (r *Recovery) rewriteTail(file process.File) error {
	clear(r.data[r.end:])
	return writeAndSync(file, r.data[r.synced:], r.synced)
}

// holdsAtLeast reports whether a file exists and has at least size bytes.
func holdsAtLeast(disk process.Disk, name string, size int64) (bool, error) {
	file, actual, err := openWithSize(disk.Open, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	closeFile(file)
	return actual >= size, nil
}
