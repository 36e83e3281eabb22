package clock

import (
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"log/slog"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/clock/logical"
)

// Lamport is a logical clock of one number. If an event could have affected another, its
// time is the lower. The converse does not hold; for that, use a [Vector].
//
// Tick for each event, and send the time with each message. Merge a message's time before
// ticking for its receipt. A Lamport is not for several goroutines at once.
type Lamport uint64

// Tick counts an event, and returns its time.
func (l *Lamport) Tick() Lamport {
	*l++
	return *l
}

// Merge takes note of the time on a message.
func (l *Lamport) Merge(other Lamport) { *l = max(*l, other) }

// A Vector is a logical clock that counts the known events of each host. It is used as a
// [Lamport] is, and its zero value knows of none. It is a value: a copy does not change with it.
type Vector struct {
	counts logical.Vector // which copies share, and so is replaced and never changed
	host   string         // whose events it counts, unless it is a stamp
	err    error
}

// ErrRestarted is wrapped by the error of [Vector.Err].
var ErrRestarted = errors.New("a host has restarted without its vector, or two have one name")

// Incarnation returns host with a random suffix, as the name for one life of a host that does not store its vector.
func Incarnation(host string) string { return host + "#" + rand.Text()[:12] }

// Tick counts an event of host, and returns its stamp: a copy of the clock.
func (v *Vector) Tick(host string) Vector {
	v.counts, v.host = v.counts.Clone(), host
	v.counts.Tick(host)
	return v.Clone()
}

// Merge takes note of the stamp on a message. If that knows of more events of v's own host than v
// has counted, different events have had the same number. Merge then logs [Vector.Err], once, with slog.
func (v *Vector) Merge(other Vector) {
	if ours, theirs := v.Get(v.host), other.Get(v.host); v.host != "" && theirs > ours && v.err == nil {
		v.err = fmt.Errorf("%w: %q has counted %d events, and a stamp knows of %d; name it with Incarnation", ErrRestarted, v.host, ours, theirs)
		slog.Error("a vector clock may misorder events", "cause", v.err)
	}
	v.counts = v.counts.Clone()
	v.counts.Merge(other.counts)
}

// Err returns an error once a merge has shown that the name of v's host was in use before.
func (v Vector) Err() error { return v.err }

// Clone returns a copy of v, as a stamp that counts for no host.
func (v Vector) Clone() Vector { return Vector{counts: v.counts} }

// Get returns the number of events known of host.
func (v Vector) Get(host string) uint64 { return v.counts.Get(host) }

// All yields each host of which an event is known, and their number, in order of name.
func (v Vector) All() iter.Seq2[string, uint64] { return v.counts.All() }

// An Order is how one event stands to another.
type Order int

// The orders.
const (
	// Equal means that the two are one event.
	Equal = Order(logical.Equal)
	// Before means that the first could have affected the second.
	Before = Order(logical.Before)
	// After means that the second could have affected the first.
	After = Order(logical.After)
	// Concurrent means that neither could have affected the other.
	Concurrent = Order(logical.Concurrent)
)

// String returns the order's name in lower case.
func (o Order) String() string {
	if o < Equal || o > Concurrent {
		return "invalid"
	}
	return logical.Order(o).String()
}

// Compare returns how the event stamped v stands to the one stamped other.
func (v Vector) Compare(other Vector) Order { return Order(v.counts.Compare(other.counts)) }

// String returns the JSON of v.
func (v Vector) String() string { return v.counts.String() }

// MarshalJSON returns an object such as {"a":2,"b":1}.
func (v Vector) MarshalJSON() ([]byte, error) { return v.counts.MarshalJSON() }

// UnmarshalJSON sets v from such an object, with up to 65,536 hosts and counts up to 2^53.
func (v *Vector) UnmarshalJSON(data []byte) error { return v.counts.UnmarshalJSON(data) }

// MarshalBinary returns a compact encoding, which is equal for equal vectors.
func (v Vector) MarshalBinary() ([]byte, error) { return v.counts.Append(nil), nil }

// UnmarshalBinary sets v from that encoding, within the limits of [Vector.UnmarshalJSON].
func (v *Vector) UnmarshalBinary(data []byte) error {
	var read logical.Vector
	r := wire.NewReader(data)
	if read.Decode(r); r.Finish() != nil {
		return errors.New("the bytes are not the encoding of a vector clock")
	}
	v.counts = read
	return nil
}
