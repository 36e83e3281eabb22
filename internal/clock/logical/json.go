package logical

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// MarshalJSON gives an object from host to count, in order of name.
func (v Vector) MarshalJSON() ([]byte, error) {
	b := append(make([]byte, 0, 2+16*len(v.entries)), '{')
	for i, e := range v.entries {
		if plainPrefix(e.host) < len(e.host) {
			return json.Marshal(maps.Collect(v.All()))
		}
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(append(b, '"'), e.host...), '"', ':')
		b = strconv.AppendUint(b, e.count, 10)
	}
	return append(b, '}'), nil
}

// plainPrefix returns how many of the first bytes of s stand for themselves in a JSON string.
func plainPrefix(s string) int {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return i
		}
	}
	return len(s)
}

// CutJSON reads a vector from the start of text, many times faster than [Vector.UnmarshalJSON].
// It takes only what [Vector.MarshalJSON] writes for one or more hosts whose names are
// ASCII and need no escapes. The names share the memory of text.
func CutJSON(text string) (v Vector, rest string, ok bool) {
	object, rest, closed := strings.Cut(text, "}")
	v.entries = make([]entry, min(strings.Count(object, ",")+1, MaxHosts))
	for i, opener := 0, `{"`; i < len(v.entries); i, opener = i+1, `,"` {
		e := &v.entries[i]
		if *e, object = cutEntry(object, opener); e.count == 0 || i > 0 && v.entries[i-1].host >= e.host {
			return Vector{}, text, false
		}
	}
	if !closed || object != "" {
		return Vector{}, text, false
	}
	return v, rest, true
}

// cutEntry returns a count of zero if text does not begin with the opener, a name and a count.
func cutEntry(text, opener string) (e entry, rest string) {
	if len(text) < 2 || text[0] != opener[0] || text[1] != opener[1] {
		return entry{}, text
	}
	at := 2 + plainPrefix(text[2:])
	if at+2 >= len(text) || text[at] != '"' || text[at+1] != ':' || text[at+2] == '0' {
		return entry{}, text
	}
	e.host = text[2:at]
	for at += 2; at < len(text) && '0' <= text[at] && text[at] <= '9'; at++ {
		if e.count = 10*e.count + uint64(text[at]-'0'); e.count > MaxCount {
			return entry{}, text
		}
	}
	return e, text[at:]
}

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
