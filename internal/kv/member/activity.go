package member

import "github.com/synod/synod/internal/kv/store"

// Activity is what a member has applied, and how many wait to hear of it.
type Activity struct {
	store.Counts
	// Watchers includes those by which locks and elections wait.
	Watchers int
}

// Activity takes the node's lock.
func (m *Member) Activity() (a Activity) {
	m.Node.ReadLocal(func() { a.Counts = m.store.Counts() })
	m.hub.Routing(func(r *store.Router) { a.Watchers = r.Watchers() })
	return a
}
