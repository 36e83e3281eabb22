package logical

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/wire"
)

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

// MarshalJSON gives an object from host to count, in order of name.
func (v Vector) MarshalJSON() ([]byte, error) { return json.Marshal(maps.Collect(v.All())) }

// UnmarshalJSON sets v from an object from host to count.
func (v *Vector) UnmarshalJSON(data []byte) error {
	var counts map[string]uint64
	if err := json.Unmarshal(data, &counts); err != nil {
		return err
	}
	if len(counts) > MaxHosts {
		return fmt.Errorf("a clock has %d hosts; the limit is %d", len(counts), MaxHosts)
	}
	read := Vector{make([]entry, 0, len(counts))}
	for _, host := range slices.Sorted(maps.Keys(counts)) {
		if counts[host] > MaxCount {
			return fmt.Errorf("a clock counts %d events of %q; the limit is %d", counts[host], host, uint64(MaxCount))
		}
		read.Raise(host, counts[host])
	}
	*v = read
	return nil
}

// String returns the JSON of v.
func (v Vector) String() string {
	text, _ := v.MarshalJSON() // names and numbers always have an encoding
	return string(text)
}
