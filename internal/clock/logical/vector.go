package logical

import (
	"iter"
	"slices"
	"strings"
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
