package journal

import (
	"fmt"

	"github.com/synod/synod/internal/base/process"
)

// A file goes round this cycle:
//
//	PrepareSpare --> prepared --AdoptSpare--> spare --rollOver--> segment
//	                                            ^                    |
//	                                            +------Release-------+

// Create makes an empty journal, durably. If the owner already has a journal,
// Create leaves it as it is, so it may be called again after a crash. The salt must
// be one that no client or peer can guess.
func Create(disk process.Disk, options Options, salt uint64) error {
	if err := options.validate(); err != nil {
		return err
	}
	if err := create(disk, options, salt); err != nil {
		return fmt.Errorf("creating the journal: %w", err)
	}
	return nil
}

func create(disk process.Disk, options Options, salt uint64) error {
	existing, err := listSegments(disk, options.Owner)
	if err != nil {
		return err
	}
	if len(existing) > 0 {
		return disk.SyncDir()
	}
	key, err := newKey(options.Owner, salt)
	if err != nil {
		return err
	}
	j := &Journal{disk: disk, options: options, oldest: 1, hasSpare: true}
	if err := writeZeros(disk, j.spareName(), options.SegmentSize); err != nil {
		return err
	}
	return j.makeSegment(segmentID{owner: options.Owner, number: j.oldest, key: key})
}

// rollOver starts the next segment. The old one is closed only once the new one
// is sure to exist, and the new one gets records only after that. So a closed
// segment with no successor is always damage.
func (j *Journal) rollOver() error {
	next := j.current.sibling(j.current.number + 1)
	if err := j.makeSegment(next); err != nil {
		return err
	}
	if err := writeSeal(j.file, j.current, seal{oldest: j.oldest, synced: j.end, closed: true}); err != nil {
		return err
	}
	file, err := j.disk.Open(next.name())
	if err != nil {
		return err
	}
	closeFile(j.file)
	j.current, j.file, j.end, j.sealed = next, file, recordsStart, recordsStart
	return nil
}

// makeSegment turns the spare into an empty, durable segment. Without a spare
// it starts from an empty file, which will grow.
func (j *Journal) makeSegment(id segmentID) error {
	if err := j.labelSpare(id); err != nil {
		return err
	}
	j.hasSpare = false
	if err := j.disk.Rename(j.spareName(), id.name()); err != nil {
		return err
	}
	return j.disk.SyncDir()
}

func (j *Journal) labelSpare(id segmentID) error {
	open := j.disk.Create
	if j.hasSpare {
		open = j.disk.Open
	}
	file, size, err := openWithSize(open, j.spareName())
	if err != nil {
		return err
	}
	defer closeFile(file)
	start := make([]byte, recordsStart)
	id.putHeader(start, header{salt: id.key.salt, size: max(size, recordsStart), previousEnd: j.end})
	id.putSeal(start[sealOffset:], seal{oldest: j.oldest, synced: recordsStart})
	return writeAndSync(file, start, 0)
}

// Release drops the segments before the one that holds keep. If it is cut
// short, the next Recover visits the newer of them again.
func (j *Journal) Release(keep Location) error {
	return j.write(func() error {
		if keep.Segment > j.current.number {
			return fmt.Errorf("cannot release up to segment %d: the last is %d", keep.Segment, j.current.number)
		}
		if keep.Segment <= j.oldest {
			return nil
		}
		// Announce it first, or recovery would take these segments for lost.
		if err := j.sealCurrent(keep.Segment); err != nil {
			return err
		}
		j.stopReading()
		for j.oldest < keep.Segment {
			if err := j.dropOldest(); err != nil {
				return err
			}
		}
		return nil
	})
}

// dropOldest syncs the directory each time, since removals that survived out of
// order would leave a gap.
func (j *Journal) dropOldest() error {
	name := j.current.sibling(j.oldest).name()
	j.oldest++
	if err := j.offerSpare(name); err != nil {
		return err
	}
	return j.disk.SyncDir()
}

// WantsSpare reports whether no file is ready to become the next segment.
func (j *Journal) WantsSpare() bool { return !j.hasSpare && j.failure == nil }

// PrepareSpare writes a file for AdoptSpare. It is slow, and may run at the same
// time as any method of the journal except AdoptSpare. Its failure does the
// journal no harm.
func PrepareSpare(disk process.Disk, options Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	if err := writeZeros(disk, fileName(options.Owner, rolePrepared), options.SegmentSize); err != nil {
		return fmt.Errorf("preparing a journal segment: %w", err)
	}
	return nil
}

// AdoptSpare takes over the file of a PrepareSpare that has returned nil.
func (j *Journal) AdoptSpare() error {
	return j.write(func() error { return j.offerSpare(fileName(j.options.Owner, rolePrepared)) })
}

// offerSpare makes a file the spare, or removes it if there is one already.
func (j *Journal) offerSpare(name string) error {
	if j.hasSpare {
		return j.disk.Remove(name)
	}
	j.hasSpare = true
	return j.disk.Rename(name, j.spareName())
}

func (j *Journal) spareName() string { return fileName(j.options.Owner, roleSpare) }
