package store

// A Hold keeps the history that replies may need, from when it is published for as long as
// anybody refers to it. Like the store, it is read only inside the node's Read or ReadLocal.
//
// Holds form a chain. Before the store forgets anything, it freezes its state into the
// last link and publishes a new one. So a hold costs nothing until then, and is never released.
type Hold struct {
	view *View
	next *Hold
}

// holds is the store's end of the chain.
type holds struct {
	last    *Hold
	publish func(*Hold)
}

// PublishHolds calls publish with a hold, at once and then from Advance and Restore. A
// proposer takes the latest before it proposes, for [Store.Reply].
func (s *Store) PublishHolds(publish func(*Hold)) {
	s.holds = holds{last: new(Hold), publish: publish}
	publish(s.holds.last)
}

// holdPresent is called just before the store forgets part of its history.
func (s *Store) holdPresent() {
	if h := &s.holds; h.last != nil {
		h.last.view, h.last.next = s.View(), new(Hold)
		s.frozen, h.last = nil, h.last.next
		h.publish(h.last)
	}
}
