package dataflow

import (
	"errors"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// Errors of a Batch.
var (
	ErrSealed    = errors.New("the node is sealed, so only its gears may put values and set up gears")
	ErrWithdrawn = errors.New("the put was withdrawn")
)

// A Value is held as Data if that is not nil, and otherwise as Local.
type Value struct {
	Type  string
	Local any
	Data  []byte
	// Checksum, of Local, is the embedding program's.
	Checksum uint64 `cbor:"-"`
}

// An Input is one value that a gear needs. Takes of one key get its values in
// order, and a peek sees the first of them.
type Input struct {
	From   string // a neighbour's label, or empty for this node
	Key    string
	Filter *Filter // nil for any type
	Peek   bool
}

// A Gear is a function and its inputs. It does not change once it is set up.
type Gear struct {
	Name   string
	Inputs []Input
	// Standing sets the gear up anew after each run. That it waits is no deadlock.
	Standing bool
	// Body is the embedding program's.
	Body any
}

// A Put appends a value to a queue.
type Put struct {
	To    string // a neighbour's label, or empty for this node
	Key   string
	Value Value
}

// A Batch is puts, which are made in order, and then setups. As an event, a *Batch
// comes from outside the gears, and is output again once it is done or has failed.
type Batch struct {
	Puts   []Put
	Setups []*Gear
	Err    error
	// Caller is the embedding program's.
	Caller any

	task *task         // whose run made it, if any
	next int           // the first put not yet made
	line *fifo[waiter] // where that waits for room, if it does
}

// A Run is output, as a *Run, when a gear has its inputs and a worker is free. The
// embedding program runs the gear, fills in Batch and Again, and hands the same *Run
// back as an event. If it sets Err, none of the batch takes effect.
type Run struct {
	Gear   *Gear
	Values []Value // one for each input
	Batch
	// Again sets the gear up once more, after the batch.
	Again bool
}

// Withdraw ends a batch from outside with ErrWithdrawn, if it waits for room.
type Withdraw struct{ Batch *Batch }

// Seal promises that no more batches come from outside.
type Seal struct{}

// Wire gives a node all its neighbours, in place of any that it had.
type Wire struct {
	// Peers has every node that shares a link with this one, in either direction.
	Peers []Peer
	// Labels gives the name of the peer, or of this node, that a label stands for.
	Labels map[string]string
}

// A Peer is a node at the other end of a link.
type Peer struct {
	Name string
	Addr process.Address // empty while it is unknown
}

// Leave stops gears from taking inputs, so that the node can become drained.
type Leave struct{}

// Goodbye tells the neighbours that this life is over. It is the last event.
type Goodbye struct{}

// A SnapshotRequest asks for a snapshot. It is given as a *SnapshotRequest, which is output again with it.
type SnapshotRequest struct {
	// Timeout is how long each node waits for its neighbours' markers. The answer
	// comes within twice that.
	Timeout time.Duration
	// Values asks for the values as well as their numbers. Such a snapshot waits for
	// the gears that are running, and holds their puts in place of their inputs.
	Values bool
	// Announce tells every node of a verdict that is stable: see [Node.Outcome].
	Announce bool
	Snapshot *Snapshot
}

// A Failure is output for a gear that could not be set up, get its inputs, run or
// make its puts.
type Failure struct {
	Gear string
	Err  error
}
