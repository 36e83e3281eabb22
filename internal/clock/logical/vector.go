package logical

import (
	"iter"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/wire"
)

// A Vector says how many events of each host are known. Its zero value knows of
// none. Like a slice, it shares memory with its copies: keep a [Vector.Clone].
type Vector struct {
	entries []entry // sorted by host, and with no count of zero
}

type entry struct {
	host  string
	count uint64
}

func (v Vector) find(host string) (int, bool) {
	return slices.BinarySearchFunc(v.entries, host, func(e entry, host string) int { return strings.Compare(e.host, host) })
}

// Get returns the number of events known of host.
func (v Vector) Get(host string) uint64 {
	if i, found := v.find(host); found {
		return v.entries[i].count
	}
	return 0
}

// Len returns the number of hosts of which an event is known.
func (v Vector) Len() int { return len(v.entries) }

// All yields each such host with its count, in order of name.
func (v Vector) All() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for _, e := range v.entries {
			if !yield(e.host, e.count) {
				return
			}
		}
	}
}

// Clone returns a copy that shares nothing with v.
func (v Vector) Clone() Vector { return Vector{slices.Clone(v.entries)} }

// Tick counts an event of host, and returns its number there, from 1.
func (v *Vector) Tick(host string) uint64 {
	number := v.Get(host) + 1
	v.Raise(host, number)
	return number
}

// Raise makes the count of host at least the one given.
func (v *Vector) Raise(host string, count uint64) {
	if i, found := v.find(host); found {
		v.entries[i].count = max(v.entries[i].count, count)
	} else if count > 0 {
		v.entries = slices.Insert(v.entries, i, entry{host, count})
	}
}

// Set makes v a copy of other, in the memory that v has.
func (v *Vector) Set(other Vector) { v.entries = append(v.entries[:0], other.entries...) }

// Equal reports whether the two know the same.
func (v Vector) Equal(other Vector) bool { return slices.Equal(v.entries, other.entries) }

// Merge makes v know all that other knows.
func (v *Vector) Merge(other Vector) {
	i := 0
	for _, e := range other.entries {
		for i < len(v.entries) && v.entries[i].host < e.host {
			i++
		}
		if i < len(v.entries) && v.entries[i].host == e.host {
			v.entries[i].count = max(v.entries[i].count, e.count)
		} else {
			v.entries = slices.Insert(v.entries, i, e)
		}
		i++
	}
}

// Covers reports whether v knows all that other knows.
func (v Vector) Covers(other Vector) bool {
	i := 0
	for _, e := range other.entries {
		for i < len(v.entries) && v.entries[i].host < e.host {
			i++
		}
		if i == len(v.entries) || v.entries[i].host != e.host || v.entries[i].count < e.count {
			return false
		}
		i++
	}
	return true
}

// An Order is how one event stands to another.
type Order int

// The orders. Events are concurrent if neither could have affected the other.
const (
	Equal Order = iota
	Before
	After
	Concurrent
)

func (o Order) String() string { return [...]string{"equal", "before", "after", "concurrent"}[o] }

// Compare returns how the event stamped v stands to the one stamped other.
func (v Vector) Compare(other Vector) Order {
	switch above, below := v.Covers(other), other.Covers(v); {
	case above && below:
		return Equal
	case below:
		return Before
	case above:
		return After
	default:
		return Concurrent
	}
}

// MaxCount is the highest count that is taken from outside. No run reaches it, JSON
// holds it exactly, and it leaves a peer no way to make a counter wrap.
const MaxCount = 1 << 53

// MaxHosts is the most hosts that a vector from outside may have.
const MaxHosts = 1 << 16

// Append appends the encoding of v:
//
//	number of hosts, then for each in order of name: name, count
func (v Vector) Append(b []byte) []byte {
	return wire.AppendList(b, v.entries, func(b []byte, e entry) []byte { return wire.AppendUint(wire.AppendBytes(b, e.host), e.count) })
}

// Decode sets v from what Append wrote, or empties it and fails r. It reuses v's memory
// and names, so a vector that is kept for one link's messages soon stops allocating.
func (v *Vector) Decode(r *wire.Reader) {
	n := r.CountUpTo(MaxHosts)
	v.entries = slices.Grow(v.entries[:0], n)[:n]
	for i := range v.entries {
		e := &v.entries[i]
		if host := r.Bytes(); e.host != string(host) {
			e.host = string(host)
		}
		if e.count = r.Uint(); e.count == 0 || e.count > MaxCount || i > 0 && v.entries[i-1].host >= e.host {
			r.Fail()
			v.entries = v.entries[:0]
			return
		}
	}
}
