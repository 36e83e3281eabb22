package auth

import (
	"bytes"
	"slices"
	"sort"
)

// An Access is a set of things that may be done to a key.
type Access byte

// The kinds of access. Neither includes the other.
const (
	Read Access = 1 << iota
	Write
)

// A Permission is access to the keys from Key up to but not including End. With no End it
// is to Key alone, and with an End of one zero byte it has no upper bound.
type Permission struct {
	Access   Access
	Key, End []byte
}

// Single reports whether p is to Key alone.
func (p Permission) Single() bool { return len(p.End) == 0 }

// Unbounded reports whether p is to all keys from Key on.
func (p Permission) Unbounded() bool { return len(p.End) == 1 && p.End[0] == 0 }

// Valid reports whether p gives some access to some key.
func (p Permission) Valid() bool {
	return p.Access > 0 && p.Access <= Read|Write && len(p.Key) > 0 && (p.Single() || p.Unbounded() || bytes.Compare(p.Key, p.End) < 0)
}

func (p Permission) sameKeys(other Permission) bool {
	return bytes.Equal(p.Key, other.Key) && bytes.Equal(p.End, other.End)
}

// limit returns the least key above those of p.
func (p Permission) limit() Limit {
	switch {
	case p.Single():
		return slices.Concat(p.Key, []byte{0})
	case p.Unbounded():
		return nil
	}
	return p.End
}

// A Limit is the key at which an interval has ended, or nil if it never ends.
type Limit []byte

// above reports whether key comes before the limit.
func (l Limit) above(key []byte) bool { return l == nil || bytes.Compare(key, l) < 0 }

// reaches reports whether l is no lower than other.
func (l Limit) reaches(other Limit) bool { return l == nil || other != nil && !other.above(l) }

type interval struct {
	from  []byte
	limit Limit
}

// A keySet is intervals in order, of which no two overlap or touch.
type keySet []interval

// keysOf merges the permissions that give some access. They must be in the order of their first keys.
func keysOf(permissions []Permission, access Access) (set keySet) {
	for _, p := range permissions {
		switch last := len(set) - 1; {
		case p.Access&access == 0:
		case last < 0 || !set[last].limit.reaches(p.Key):
			set = append(set, interval{p.Key, p.limit()})
		case !set[last].limit.reaches(p.limit()):
			set[last].limit = p.limit()
		}
	}
	return set
}

// find returns the limit of the interval that holds key, if one does.
func (s keySet) find(key []byte) (Limit, bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].limit.above(key) })
	if i == len(s) || bytes.Compare(s[i].from, key) > 0 {
		return nil, false
	}
	return s[i].limit, true
}
