package upgrade

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
)

// maxNodes allows for every member, a lost incarnation of each, and the observers.
const maxNodes = 4 * engine.MaxMembers

// A Node is a member or an observer. Name is only for the operator.
type Node struct {
	ID   engine.NodeID
	Name string
}

// A Census holds what each node has announced lately, this one included.
type Census struct{ entries []entry }

type entry struct {
	Node
	Announcement
	until process.Time
}

// Of returns what a node has announced, if it has.
func (c *Census) Of(id engine.NodeID) (Announcement, bool) {
	if i := c.index(id); i >= 0 {
		return c.entries[i].Announcement, true
	}
	return Announcement{}, false
}

func (c *Census) index(id engine.NodeID) int {
	return slices.IndexFunc(c.entries, func(e entry) bool { return e.ID == id })
}

// Hear keeps an announcement until the given time, and reports whether it is news.
func (c *Census) Hear(from Node, a Announcement, until process.Time) (news bool) {
	next, i := entry{from, a, until}, c.index(from.ID)
	switch {
	case i >= 0:
		news, c.entries[i] = c.entries[i].Announcement != a, next
	case len(c.entries) < maxNodes:
		news, c.entries = true, append(c.entries, next)
	}
	return news
}

// Notice takes a node that shows life and announces nothing for one of the first
// release. It reports whether that is news.
func (c *Census) Notice(from Node, until process.Time) (news bool) {
	if a, ok := c.Of(from.ID); ok && a.Speaks > version.V1 {
		return false
	}
	return c.Hear(from, Announcement{Release: Release{Speaks: version.V1}}, until)
}

// Forget drops what a node has said. It may come back as another release.
func (c *Census) Forget(id engine.NodeID) {
	c.entries = slices.DeleteFunc(c.entries, func(e entry) bool { return e.ID == id })
}

// Expire drops what has gone stale.
func (c *Census) Expire(now process.Time) {
	c.entries = slices.DeleteFunc(c.entries, func(e entry) bool { return e.until < now })
}

// Objectors returns the sorted names of the nodes that run an older release than the
// next version needs, or that hold the present one.
func (c *Census) Objectors(next version.Number) (names []string) {
	for _, e := range c.entries {
		if !e.allows(next) {
			names = append(names, e.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Allows reports whether this node may consent to the next version.
func (c *Census) Allows(next version.Number, members []engine.NodeID) bool {
	unheard := func(id engine.NodeID) bool { return c.index(id) < 0 }
	return !slices.ContainsFunc(members, unheard) && len(c.Objectors(next)) == 0
}

// Consents returns the signature of each member, if all consent to the next version.
func (c *Census) Consents(next version.Number, members []engine.NodeID) (signatures []engine.Signature, all bool) {
	for _, id := range members {
		a, _ := c.Of(id)
		if a.Consent != next {
			return nil, false
		}
		signatures = append(signatures, a.Signature)
	}
	return signatures, true
}
