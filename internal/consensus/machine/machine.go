// Package machine is the contract between a replica and the state that it
// replicates. It is a leaf, so that pure code can name it; package synod
// re-exports it.
//
//rules:class pure
package machine

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/synod/synod/internal/base/version"
)

// A StateMachine is the state that a cluster keeps equal on every member. Its
// methods are never called at the same time as each other or as a read, so it
// needs no lock.
//
// It must be deterministic: equal commands in equal order give equal results
// and equal snapshots. It must not read a clock, a random source or anything
// else outside itself, or depend on the order of a map.
type StateMachine interface {
	// Apply runs one command and returns its result. Any bytes may arrive: a
	// command that makes no sense should get a result that says so. The machine
	// must not change the result afterwards.
	Apply(cmd Command) []byte
	// Freeze returns the present state, to be written out later while Apply
	// goes on. It should be quick. Whoever calls it must call [CloseFrozen].
	Freeze() io.WriterTo
	// Restore replaces the whole state with one that Freeze wrote.
	Restore(r io.Reader) error
}

// CloseFrozen closes what Freeze returned, if that is an [io.Closer].
func CloseFrozen(frozen io.WriterTo) error {
	if closer, ok := frozen.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// A Command is one proposal, in its agreed place.
type Command struct {
	// Data is what was proposed. It is valid only until Apply returns, and must
	// not be changed.
	Data []byte
	// Slot is the place in the log of the batch that holds the command. It
	// never decreases, and the commands of one batch share it.
	Slot uint64
	// Time is the log time of that batch: about how long the cluster has had a
	// leader. It is the same on every member, never decreases, and never runs
	// faster than the leader's monotonic clock.
	Time time.Duration

	origin Origin
}

// An Origin is the node that proposed a command, as its signature proves. Only an engine that
// expects lies asks for one. Under any other the origin is zero, and every member is trusted.
type Origin struct {
	// Cluster is the cluster's id, and Node the hash of the node's name.
	Cluster, Node uint64
	// Quorum is how many nodes of its kind must ask for something, for one to be trusted among them. It
	// is 1 for a writer that the founders named, else f+1 for a voter, and else 0: no number will do.
	Quorum int
}

// Proven reports whether o is not zero.
func (o Origin) Proven() bool { return o.Node != 0 }

// From returns cmd with its origin, which is for machines of Synod's own.
func From(origin Origin, cmd Command) Command {
	cmd.origin = origin
	return cmd
}

// OriginOf returns what From was given.
func OriginOf(cmd Command) Origin { return cmd.origin }

// A TimedMachine is a state machine that acts when time passes, for example to
// end a lease.
type TimedMachine interface {
	StateMachine
	// Advance is called before each batch, with its log time.
	Advance(now time.Duration)
	// NextWake returns the log time at which the machine next has something to
	// do, if there is one. The leader sees to it that a batch, empty if need
	// be, is stamped soon after.
	NextWake() (at time.Duration, ok bool)
}

// An UrgentMachine is a state machine with small commands that must not wait
// behind the others, such as the renewal of a lease.
type UrgentMachine interface {
	StateMachine
	// Urgent must go by the bytes alone, which may be any. It is called at any
	// time, also while Apply runs.
	Urgent(cmd []byte) bool
}

// Versioned is for a machine of Synod's own, whose commands change from release to release.
type Versioned interface {
	// UseVersion is called when the cluster version rises, and after each Restore.
	// Until then the version is 1.
	UseVersion(version.Number)
}

// A FoundingMachine is a state machine that gives out numbers which no later cluster
// may give out again, even one that is restored from an earlier state.
type FoundingMachine interface {
	StateMachine
	// Found writes the first state of a restored cluster, for Restore, given what
	// was saved and the time of the bootstrap. It may run at the same time as a read,
	// so it must use nothing but its arguments.
	Found(at time.Time, saved io.Reader, first io.Writer) error
}

// A DurableMachine is a state machine that keeps its state across restarts. Package durable runs one.
type DurableMachine interface {
	StateMachine
	// Bookmark returns that of the last Commit, or nil if there has been none. It is called before anything else.
	Bookmark() (Bookmark, error)
	// Commit ends a batch. It stores the bookmark and every change since the last Commit, all or none.
	// An error stops the member before any result of the batch is used.
	Commit(Bookmark) error
	// Reset empties the state. Like Restore, it leaves the bookmark alone, and need not be atomic.
	Reset() error
}

// A Bookmark says how far a [DurableMachine] has come, and in which member's log.
type Bookmark []byte

// Slot returns the last slot that the machine holds, or zero.
func (b Bookmark) Slot() uint64 {
	if len(b) < 8 {
		return 0
	}
	return binary.LittleEndian.Uint64(b)
}

// An ArchivingMachine is a state machine whose history may outgrow memory.
type ArchivingMachine interface {
	StateMachine
	// UseArchive is called once, before anything else.
	UseArchive(Archive)
}

// An Archive is a sequence of bytes on disk that only grows. It is part of the
// replicated state, but snapshots hold no more than its length and hash. By the
// time of Restore it is as it was at the matching Freeze.
type Archive interface {
	// Append adds a copy of p. Only Apply and Advance may call it.
	Append(p []byte)
	Size() int64
	// ReadAt is for reads of the machine. It may fail on one member alone, so
	// nothing replicated may depend on it.
	io.ReaderAt
}

// Frugal is for a machine of Synod's own, whose commands can cost far more than their length.
type Frugal interface {
	// ApplyWithin is Apply when nobody will look at a result of more than room bytes.
	// It need not build such a result.
	ApplyWithin(cmd Command, room int) (result []byte, built bool)
	// TakeExcess returns the work since it was last called that the commands' length did
	// not show, as bytes of log that would take as long. It brings the next snapshot forward.
	TakeExcess() (bytes int64)
}
