package dataflow

import (
	"math"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// A Snapshot is a state that the network could have been in, between the moment when
// it was asked for and the moment when it was complete.
type Snapshot struct {
	Verdict Verdict `json:"verdict"`
	// Aborted, unless empty, says why the parts do not make such a state. They are
	// then each node's own view, and some may be missing.
	Aborted string `json:"aborted,omitempty"`
	Parts   []Part `json:"nodes"`
}

// A Part is what one node recorded.
type Part struct {
	Node   string `json:"name"`
	Sealed bool   `json:"sealed"`
	// InTransit says that a message was on its way here or yet to be sent, or a link
	// about to be dropped.
	InTransit bool `json:"stirring,omitempty"`
	// Crediting says that credits were owed, or on their way here.
	Crediting bool        `json:"crediting,omitempty"`
	Gears     []GearState `json:"gears,omitempty"`
	Lacks     []Lack      `json:"lacks,omitempty"`
	Holdings  []Holding   `json:"values,omitempty"`
}

// A GearState is one gear of a node, or with no name a put from outside.
type GearState struct {
	Name     string        `json:"name"`
	State    State         `json:"state"`
	Standing bool          `json:"standing,omitempty"`
	For      time.Duration `json:"for_nanoseconds,omitempty"`
	// Awaits lists the inputs that neighbours have not reported or granted, or else
	// the queue that has no room.
	Awaits []Spot `json:"awaits,omitempty"`
}

// A Spot is a queue.
type Spot struct {
	Node string `json:"node"`
	Key  string `json:"key"`
}

// A Lack is a queue of this node with too few values for a gear, of any node.
type Lack struct {
	Home  string `json:"home"`
	Gear  string `json:"gear"`
	Key   string `json:"key"`
	Has   int    `json:"has"`
	Needs int    `json:"needs"`
}

// A Holding is values of one key in one place. Each value is in exactly one.
type Holding struct {
	Key   string `json:"key"`
	Place Place  `json:"place"`
	Count int    `json:"count"`
	// Node is the home of Gear, or the sender of values in flight.
	Node string `json:"node,omitempty"`
	Gear string `json:"gear,omitempty"`
	// Peeked says that a gear has read the first of them and left it.
	Peeked bool    `json:"peeked,omitempty"`
	Values []Value `json:"-" cbor:"v,omitempty"`
	// Unreadable, unless empty, says why Values does not give what was put.
	Unreadable string `json:"-" cbor:"u,omitempty"`
}

// A Place is where values are.
type Place string

// The places. A reservation that only peeks is a holding of no values.
const (
	Queued   Place = "queued"
	Reserved Place = "reserved"
	InFlight Place = "in flight"
	InGear   Place = "in gear"
	NoRoom   Place = "waiting for room"
)

// Keys are any bytes, and the size of a part is limited as a whole.
var decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecMode()

// Encode returns the bytes of a Snapshot or a Part.
func Encode[T Snapshot | Part](v *T) []byte {
	encoded, err := cbor.Marshal(v)
	if err != nil {
		panic("dataflow: a snapshot holds a value that is not encoded")
	}
	return encoded
}

// Decode reads what Encode wrote.
func Decode[T Snapshot | Part](encoded []byte, v *T) error { return decoding.Unmarshal(encoded, v) }
