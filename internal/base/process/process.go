package process

import (
	"log/slog"
	"math"
	"time"

	"github.com/synod/synod/internal/base/version"
)

// A Process is one node's protocol logic. A world calls it from one goroutine:
// Handle for each event that is waiting, then Flush once. Whatever can be
// batched is therefore best left to Flush.
type Process interface {
	// Handle takes one event.
	Handle(now Time, event Event, out *Effects)
	// Flush fires the timers that are due, emits what the events left to do,
	// and returns when it wants its next call if no event comes first. It is
	// also the first call that a process gets.
	Flush(now Time, out *Effects) (wake Time)
}

// Time is a reading of one node's monotonic clock. Readings mean nothing on
// another node or after a restart.
type Time int64

// Never is later than every other Time.
const Never Time = math.MaxInt64

// Add returns the time d after t.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns how long after u the time t is.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// An Event is a [Message], the result of a [Job], or a request from a caller on
// the same node. The process defines the types of the last two.
type Event any

// Address says where a node listens. On a real network it is host:port.
type Address string

// Link identifies the connection that a message came over.
type Link uint64

// MaxFrame is the size limit of one frame, in bytes.
const MaxFrame = 16 << 20

// A Message is a frame from another node. The process owns Frame.
type Message struct {
	From  Address // where the sender says that it listens
	Name  string  // the name in its verified certificate; empty on a plain connection
	Key   []byte  // that certificate's public key, if it is Ed25519; shared, and never changed
	Link  Link
	Frame []byte
}

// Gone is an event that says that a node's process seems to have ended: it closed
// a connection, and takes no new one. It is a hint. It may be wrong, come more
// than once, or overtake the node's last frames, and a node that is frozen or cut
// off gives none.
type Gone struct{ Addr Address }

// Effects is what a process asks its world to do. The world carries them out
// after Flush, and then calls Reset.
type Effects struct {
	Sends   []Send
	Jobs    []Job
	Hangups []Hangup
	Logs    []Log
	// Outputs go, in order, to the program that embeds the process: answers to
	// its requests and notices of change. The process defines their types.
	Outputs []any
	// Least, unless zero, is the least version that a peer must speak to get any frame
	// from now on, those in Sends included.
	Least version.Number
	// Halt stops the process for good, after the other effects.
	Halt error
}

// A Send is one frame: the concatenation of Parts, which nobody may change
// afterwards.
type Send struct {
	To    Address
	Parts [][]byte
	// Urgent marks a small frame that does not wait behind the others, however
	// much is queued for the address. The others keep their order.
	Urgent bool
	// Needs, unless zero, is the least version that reads the frame. For a peer that
	// does not speak it, the frame is dropped.
	Needs version.Number
}

// A Hangup closes a connection whose sender is not welcome. The world logs the
// reason, once for a sender that keeps coming back.
type Hangup struct {
	Link   Link
	Reason string
}

// A Log is one line for the operator. Attrs alternates keys and values.
type Log struct {
	Level   slog.Level
	Message string
	Attrs   []any
}

// Send asks for a frame to be sent.
func (e *Effects) Send(to Address, parts ...[]byte) {
	e.Sends = append(e.Sends, Send{To: to, Parts: parts})
}

// Run asks for a job to be run.
func (e *Effects) Run(lane Lane, run func(Disk) Event) {
	e.Jobs = append(e.Jobs, Job{Lane: lane, Run: run})
}

// Log asks for a line to be logged.
func (e *Effects) Log(level slog.Level, message string, attrs ...any) {
	e.Logs = append(e.Logs, Log{Level: level, Message: message, Attrs: attrs})
}

// Output hands a value to the embedding program.
func (e *Effects) Output(value any) { e.Outputs = append(e.Outputs, value) }

// Reset empties e and keeps its memory.
func (e *Effects) Reset() {
	*e = Effects{
		Sends:   emptied(e.Sends),
		Jobs:    emptied(e.Jobs),
		Hangups: emptied(e.Hangups),
		Logs:    emptied(e.Logs),
		Outputs: emptied(e.Outputs),
	}
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}
