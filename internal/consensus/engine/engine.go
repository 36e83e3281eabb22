package engine

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/archive"
)

// A Slot is a place in the sequence of batches. The first is 1.
type Slot uint64

// A WriteSeq numbers the records of one node's journal, from 1. The numbers
// last until the node restarts.
type WriteSeq uint64

// An Engine orders batches. It is pure, and appends what it wants done to the
// Output in its Config.
type Engine interface {
	// Replay is called before Start with each record that the journal still
	// holds, oldest first. Some may be older than the last Output.Release.
	Replay(write WriteSeq, head []byte, batchSize int) error
	// Start ends recovery. It is told of the newest snapshot, or
	// else of slot 0 with the initial membership. An error from Replay or Start
	// means that records are missing or make no sense. What was replayed is made
	// durable after Start, and before any other call.
	Start(now process.Time, snapshot SnapshotMeta) error

	// Receive takes a packet. It returns an error if the packet is malformed.
	Receive(now process.Time, from NodeID, head []byte, batches [][]byte) error
	// Gone passes on a hint that a member's process has ended. It may be wrong.
	Gone(now process.Time, id NodeID)
	// Propose offers a batch. It may be called only while Status().Accepting.
	Propose(now process.Time, batch []byte)
	// LimitTime sets the horizon: the log time at which this node's clock stands
	// still, whenever it leads. There is none at first.
	LimitTime(now process.Time, horizon time.Duration)
	// Barrier asks for a slot at or above every slot that was decided, on any
	// member, before the call. The answer may never come; a later call
	// supersedes an earlier one. An id is never used twice.
	Barrier(now process.Time, id uint64)
	// Durable reports that the records up to this number are on disk.
	Durable(now process.Time, through WriteSeq)
	// Snapshotted reports that a snapshot is on disk, made here or fetched.
	Snapshotted(now process.Time, snapshot SnapshotMeta)
	// Poll fires timers and emits what was held back for batching. It follows
	// each burst of other calls, and returns when it is next due.
	Poll(now process.Time) (wake process.Time)

	// Decision describes a slot above the newest snapshot's and at most
	// Status().Decided.
	Decision(slot Slot) Decision
	// Held describes what this node's log holds for a slot, even behind the snapshot. An
	// undecided value is given as it would be if it were decided in its own reign. An
	// engine with no reigns gives only the slot and the record.
	Held(slot Slot) (Decision, bool)
	// RecordDecided appends a record of what is decided, unless the journal shows it.
	RecordDecided()
	Status() Status
}

// A Reconfigurer is an engine whose membership can change.
type Reconfigurer interface {
	// Reconfigure starts a move to the target's voters and learners, if this
	// node leads and the move is safe now. It reports whether it did.
	Reconfigure(now process.Time, target Membership) bool
}

// A Transferrer is an engine whose leader can pass the leadership to another voter.
type Transferrer interface {
	// Transfer starts a leadership transfer to the given voter, or to the best
	// placed one if that is zero. It reports whether one is now under way. The
	// attempt lapses if it takes more than an election timeout.
	Transfer(now process.Time, to NodeID) bool
}

// A GapVoter is an engine whose members can vote beyond a gap in their logs. A quorum may
// then decide a slot, and still need the leader's snapshot to go on from it.
type GapVoter interface {
	// SnapshotWithheld says that a peer has been refused this node's snapshot, and will be
	// until more is decided. It is called at each of the peer's requests.
	SnapshotWithheld(from NodeID)
}

// ErrRolledBack is returned by Receive when a peer knows of a durable write
// that this node no longer has, as when an old copy of its directory is put
// back. The node must not go on under its incarnation.
var ErrRolledBack = errors.New("the log lacks entries that this member has acknowledged")

// Config is what every engine is made from.
type Config struct {
	Self NodeID
	Out  *Output
	Rand *rand.Rand
	// ElectionTimeout is the least time for which a silent leader is trusted.
	ElectionTimeout time.Duration
	// HeartbeatInterval is the longest time for which a leader is silent.
	HeartbeatInterval time.Duration
	// StallTimeout is how long a leader's write may take before it transfers leadership.
	StallTimeout time.Duration
	// WindowBytes bounds the batches that are in flight to one peer, and those
	// that are proposed but undecided.
	WindowBytes int64
	// RetainBytes is how much log to keep behind a snapshot, for slow peers.
	RetainBytes int64
	// BatchBytes is the size at which the replica ends a batch.
	BatchBytes int64
	// PacketBytes bounds the batches that a leader puts in one packet, unless its only one
	// is larger. It is at most WindowBytes.
	PacketBytes int64
	// OpenSlots bounds how far above its decided slots a node accepts any, if it takes them
	// in any order. It is from 2 to MaxOpenSlots, and equal on every member.
	OpenSlots Slot
	// Signer is set for an engine that expects members to lie.
	Signer Signer
}

// MaxOpenSlots bounds Config.OpenSlots, and so the size of a promise and the no-ops of a takeover.
const MaxOpenSlots = 1 << 14

// SlotOverhead is added to a batch's size wherever log is counted in bytes, so
// that a bound on bytes is also a bound on slots.
const SlotOverhead = 256

// Status is where an engine stands.
type Status struct {
	// Epoch never decreases, and rises when the leader may have changed.
	Epoch uint64
	// Leader is where to send proposals, or zero.
	Leader NodeID
	// Accepting says that this node leads and is ready for another batch.
	Accepting bool
	// Decided is the highest slot through which every slot is known final.
	Decided Slot
	// Membership is the newest one known, which may not be decided yet.
	Membership Membership
	// Clock gives the log time. It runs only on the leader.
	Clock LogClock
	// Diverged is set to the slot of this node's newest snapshot if honest
	// members are known to have another for that slot.
	Diverged Slot
}

// A Position identifies a point in the sequence of batches.
type Position struct {
	Slot Slot
	// Time is the log time stamped on the slot.
	Time time.Duration
	// EngineState is what the engine needs to resume after the slot. It is equal on
	// every member, and opaque to the replica.
	EngineState [32]byte
}

// A Decision is a slot whose content is final.
type Decision struct {
	Position
	// Reign names the leader's term of office that made the value, or is zero. It is equal
	// on every member, and one reign makes only one value for a slot.
	Reign uint64
	// Opens says that the value is the first of its reign.
	Opens bool
	// Adopter names the reign that last proposed an undecided value, if that did not make it.
	// A value that only fills a gap is of no reign, and so has an adopter from the start.
	Adopter uint64
	// Write is the record that holds the batch, which may be empty.
	Write WriteSeq
	// Membership is set if the slot changes it.
	Membership *Membership
}

// A SnapshotMeta says what a snapshot covers.
type SnapshotMeta struct {
	Position
	Membership Membership
	// Digest and Size are those of the file.
	Digest [32]byte
	Size   int64
	// Archive is how much of the machine's archive goes with it. No engine reads it.
	Archive archive.Prefix
	// Version is the cluster's, as of the slot. No engine reads it either.
	Version version.Number
	// Lineage is the encoded outline of the history up to the slot. Nor does any read that.
	Lineage string
}
