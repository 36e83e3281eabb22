package auth

import (
	"bytes"
	"slices"
)

// Within returns the parts of p's keys to which the caller has p's access, which must be of
// one kind. They are in order, and no two overlap.
func (r Rights) Within(p Permission) (parts []Permission) {
	if r.all {
		return []Permission{p}
	} else if r.user == nil {
		return nil
	}
	var granted []Permission
	for _, name := range r.user.Roles {
		granted = append(granted, r.state.Role(name).Permissions...)
	}
	slices.SortFunc(granted, func(a, b Permission) int { return bytes.Compare(a.Key, b.Key) })
	for _, part := range keysOf(granted, p.Access) {
		if bytes.Compare(part.from, p.Key) < 0 {
			part.from = p.Key
		}
		if part.limit.reaches(p.limit()) {
			part.limit = p.limit()
		}
		if part.limit == nil {
			parts = append(parts, Permission{p.Access, part.from, []byte{0}})
		} else if part.limit.above(part.from) {
			parts = append(parts, Permission{p.Access, part.from, part.limit})
		}
	}
	return parts
}
