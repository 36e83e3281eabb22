package synod

import "github.com/synod/synod/internal/consensus/machine"

// A StateMachine is the state that a cluster keeps equal on every member:
//
//	// Apply runs one command and returns its result.
//	Apply(cmd Command) []byte
//	// Freeze returns the present state, to be written out while Apply goes on.
//	Freeze() io.WriterTo
//	// Restore replaces the whole state with one that Freeze wrote.
//	Restore(r io.Reader) error
//
// These are never called at the same time as each other or as the function
// given to [Node.Read], so a machine needs no lock. They must not call the Node.
//
// A machine must be deterministic. It must not read a clock or a random source,
// or depend on the order of a map. Apply may be given any bytes, and must not
// change its result afterwards. What Freeze returns is written on another
// goroutine, so it must share nothing that Apply or Restore will change. A panic
// in a machine ends the program.
//
// Members compare their results, and one that most voters contradict is put in
// quarantine. See [Status.Diverged].
//
// If what Freeze returns is an [io.Closer], such as a transaction of a database, the
// Node closes it exactly once: when it has been written, when that has failed, or when
// the member stops first. Close runs on another goroutine too, never during WriteTo, and
// before [Node.Shutdown] returns. Its error is logged. If you call Freeze, the view is
// yours to close, unless you give it to [Restore].
type StateMachine = machine.StateMachine

// A DurableMachine is a [StateMachine] that keeps its state across restarts, in a
// database of its own:
//
//	// Bookmark returns that of the last Commit, or nil if there has been none.
//	Bookmark() (Bookmark, error)
//	// Commit stores the bookmark and every change since the last Commit, all or none.
//	Commit(Bookmark) error
//	// Reset empties the state.
//	Reset() error
//
// Commands come in batches: calls of Apply, and then Commit, all on one goroutine. A batch
// may have no Apply, and may begin with Reset, Restore or Advance. So begin a transaction
// in whichever call finds none open, and end it in Commit. Reads and Freeze come only
// between batches. If the database fails in Apply, keep the error and return it from
// Commit. The member then stops, and no result of that batch is used.
//
// After a restart the machine is given only the commands that follow its bookmark, and
// sessions and request ids go on from the same slot. Commit need not sync, provided that
// a power cut leaves the database as some Commit did.
//
// A machine that cannot go on from its bookmark is rebuilt from the log, after Restore or Reset.
// Those two need not be atomic, but must leave the bookmark alone. A machine that holds
// another cluster's state is never changed: the member stops with [ErrForeignState].
//
// Open the database before [Start]. Close it after [Node.Shutdown], and drop what has not been committed.
type DurableMachine = machine.DurableMachine

// A Bookmark is up to 64 bytes that say how far a [DurableMachine] has come, and in
// which member's log:
//
//	// Slot returns the last slot that the machine holds, or zero.
//	Slot() uint64
type Bookmark = machine.Bookmark

// A TimedMachine is a [StateMachine] that acts when log time passes:
//
//	// Advance is called before each batch of commands, with its log time.
//	Advance(now time.Duration)
//	// NextWake returns the log time at which Advance is next needed, if any.
//	NextWake() (at time.Duration, ok bool)
//
// Log time is equal on every member and never runs faster than real time. It
// all but stands still while no command can be answered, as when there is no
// leader, or every member is replaying its log.
type TimedMachine = machine.TimedMachine

// An UrgentMachine is a [StateMachine] with commands that must not wait behind
// the others, such as the renewal of a lease:
//
//	// Urgent reports whether a command is one of them.
//	Urgent(cmd []byte) bool
//
// Urgent must go by the bytes alone, since it is called while Apply runs. It is not
// asked about a command over 8 KiB. Urgent commands have queues and limits of their
// own, and overtake others. [Node.Propose] returns one's result once any member has
// applied it, so [Node.ReadLocal] may not show it yet; [Node.Read] does.
type UrgentMachine = machine.UrgentMachine

// A Command is one proposal in its agreed place:
//
//	Data []byte        // what was proposed; read-only, and valid until Apply returns
//	Slot uint64        // the place of its batch in the log; never decreases
//	Time time.Duration // the log time of that batch
type Command = machine.Command

// A FoundingMachine is a [StateMachine] that can begin from a [Seed] that is Dated:
//
//	// Found writes the cluster's first state, for Restore, given the seed's State.
//	Found(at time.Time, saved io.Reader, first io.Writer) error
//
// Every founder is given the same wall-clock time, that of the bootstrap. A machine
// that gives out versions or fencing tokens can move its counter up to that time, and
// so never repeats one that an earlier cluster gave out, however often one state is
// restored. Found must be deterministic, and use nothing but its arguments.
type FoundingMachine = machine.FoundingMachine

// An ArchivingMachine is a [StateMachine] whose history may outgrow memory:
//
//	// UseArchive is called once, before anything else.
//	UseArchive(Archive)
//
// No new cluster can be founded from one: [Recover] refuses it, and so does [Start] in a
// directory that [Restore] has prepared.
type ArchivingMachine = machine.ArchivingMachine

// An Archive is a file in the data directory that only grows:
//
//	// Append adds a copy of p. Only Apply and Advance may call it.
//	Append(p []byte)
//	Size() int64
//	// ReadAt is for the function given to [Node.Read].
//	ReadAt(p []byte, offset int64) (int, error)
//
// It is part of the replicated state, and by the time of Restore it is as it was at
// the matching Freeze. Yet snapshots and restarts cost nothing for its size, and a
// member that lags is sent only what it lacks. As nothing reads it at a restart,
// put checksums among the bytes.
type Archive = machine.Archive
