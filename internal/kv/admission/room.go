package admission

import "container/list"

// A room gives out bytes in the order in which they were asked for.
type room struct {
	size, taken int64
	waiting     list.List // of *claim
}

// A claim is what one share has, or wants, of one room.
type claim struct {
	bytes   int64
	granted func()
	room    *room         // nil unless it waits or holds
	place   *list.Element // nil unless it waits
}

func (c *claim) stake(r *room) {
	c.room, c.place = r, r.waiting.PushBack(c)
	r.serve()
}

func (c *claim) withdraw() {
	r := c.room
	switch {
	case r == nil:
		return
	case c.place != nil:
		r.waiting.Remove(c.place)
	default:
		r.taken -= c.bytes
	}
	c.room, c.place = nil, nil
	r.serve()
}

func (r *room) serve() {
	for first := r.waiting.Front(); first != nil; first = r.waiting.Front() {
		c := first.Value.(*claim)
		if r.taken+c.bytes > r.size {
			return
		}
		r.waiting.Remove(first)
		r.taken, c.place = r.taken+c.bytes, nil
		c.granted()
	}
}
