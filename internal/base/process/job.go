package process

import (
	"errors"
	"io"
)

// A Job is work done away from the process. Run may touch only the disk,
// immutable values, and state that belongs to its lane. Its result, unless nil,
// comes back as an event. The process bounds how many jobs it has outstanding.
type Job struct {
	Lane Lane
	Run  func(Disk) Event
}

// A Releaser is a [Process] whose jobs hold things that must be given back. When it
// ends, its queued jobs and their results are dropped, so they cannot see to that.
type Releaser interface {
	// Release is called once for each lane, after the process's last call and that
	// lane's last job. It does not wait for the other lanes, whose jobs may need
	// it to finish, so it may touch only what a job of this lane may.
	Release(Lane) error
}

// A Lane runs its jobs one at a time, and delivers their results, in the order
// in which they were asked for. Lanes do not wait for each other.
type Lane uint8

// The lanes.
const (
	// LaneJournal writes and reads the log.
	LaneJournal Lane = iota
	// LaneState owns the state machine. A world lets the embedding program
	// look at that state only between this lane's jobs.
	LaneState
	// LaneBulk does long work, such as writing a snapshot.
	LaneBulk
	// LaneChores does short disk work that must not delay the log.
	LaneChores
	// Lanes is the number of lanes.
	Lanes
)

// A Disk is one node's data directory: flat, and private to the node. Until
// SyncDir returns, a power cut may undo any subset of the creations, renames
// and removals. A missing file gives an error that matches fs.ErrNotExist.
type Disk interface {
	// List returns the names of the files, sorted.
	List() ([]string, error)
	// Create opens an empty file, in place of any that had the name.
	Create(name string) (File, error)
	// Open opens a file for reading and writing.
	Open(name string) (File, error)
	// Rename moves a file atomically, over any that had the new name. A new name of the
	// form "folder/name" puts the file away for the operator, out of the node's reach.
	Rename(from, to string) error
	Remove(name string) error
	SyncDir() error
}

// ErrFull is matched by the error of an operation for which the disk has no room.
var ErrFull = errors.New("the disk is full")

// A File is an open file. Until Sync returns nil, a power cut may undo any
// subset of the sectors written, and any growth. After a failed Sync, reads may
// show data that will never reach the disk unless it is written again. A world
// closes the files that are still open when its process stops.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Sync() error
	// Evict says that some bytes will not be read again soon, so that the memory
	// which caches them can be put to other use. It loses nothing that was written.
	Evict(offset, length int64)
}

// SectorSize is the unit in which a write reaches the disk. A power cut may
// tear a sector, but leaves alone those of its bytes that were not changed.
const SectorSize = 512
