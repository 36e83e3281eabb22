package logical

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MarshalJSON gives an object from host to count, in order of name.
func (v Vector) MarshalJSON() ([]byte, error) { return json.Marshal(maps.Collect(v.All())) }

// UnmarshalJSON sets v from an object from host to count. As package json promises, data must be valid JSON.
func (v *Vector) UnmarshalJSON(data []byte) error {
	if read, ok := splitPlain(string(data)); ok {
		*v = read
		return nil
	}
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

// splitPlain reads an object as MarshalJSON writes it, if no name has an escape or a comma. Clocks are
// nine tenths of a large trace, which takes three times as long to load if each goes through a map and a sort.
func splitPlain(object string) (v Vector, ok bool) {
	hosts := strings.Count(object, ",") + 1
	if hosts > MaxHosts || strings.Contains(object, `\`) || !utf8.ValidString(object) {
		return Vector{}, false
	}
	v.entries = make([]entry, 0, hosts)
	for member := range strings.SplitSeq(strings.Trim(object, "{}"), ",") {
		name, digits, _ := strings.Cut(member, `":`)
		host, quoted := strings.CutPrefix(name, `"`)
		count, err := strconv.ParseUint(digits, 10, 64)
		inOrder := len(v.entries) == 0 || v.entries[len(v.entries)-1].host < host
		if !quoted || strings.Contains(host, `"`) || err != nil || count == 0 || count > MaxCount || !inOrder {
			return Vector{}, false
		}
		v.entries = append(v.entries, entry{host, count})
	}
	return v, true
}

// String returns the JSON of v.
func (v Vector) String() string {
	text, _ := v.MarshalJSON() // names and numbers always have an encoding
	return string(text)
}
