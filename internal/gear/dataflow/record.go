package dataflow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/process"
)

// MaxPart is the size in bytes of the most that one node adds to a snapshot.
const MaxPart = 12 << 20

// A recorder builds a node's part.
type recorder struct {
	Part
	*env
	values bool
	size   int // of the values so far
	err    error
	places map[holder]int // indexes in Holdings
	// running lists the gears whose puts are awaited. Their inputs cannot be encoded,
	// as they may be changing them.
	running []*task
}

// A holder is what tells one holding from another.
type holder struct {
	key        string
	place      Place
	node, gear string
	claim      *claim // if reserved
}

func (n *Node) record(values bool) recorder {
	r := recorder{Part: Part{Node: n.cfg.Name, Sealed: n.termination.sealed}, env: n.env, values: values, places: map[holder]int{}}
	for _, key := range slices.Sorted(maps.Keys(n.queues.byKey)) {
		r.addQueue(n.queues.byKey[key])
	}
	for _, t := range n.scheduler.tasks {
		r.addTask(t)
	}
	for _, l := range n.neighbours.links {
		r.InTransit = r.InTransit || l.retired() || l.muted
		r.Crediting = r.Crediting || len(l.owed) > 0
		for _, b := range l.blocked() {
			r.addBlocked(b, l.Name)
		}
	}
	return r
}

func (r *recorder) holding(h holder) *Holding {
	i, found := r.places[h]
	if !found {
		i = len(r.Holdings)
		r.places[h], r.Holdings = i, append(r.Holdings, Holding{Key: h.key, Place: h.place, Node: h.node, Gear: h.gear})
	}
	return &r.Holdings[i]
}

func (r *recorder) add(h holder, v Value) {
	holding := r.holding(h)
	if holding.Count++; !r.values || r.err != nil {
		return
	}
	var encoded Value
	if encoded, r.err = r.cfg.Codec.encoded(h.key, v); r.err != nil {
		return
	}
	if err := r.cfg.Codec.verify(h.key, v, encoded.Data); err != nil { // which spoils no other key
		holding.Unreadable = err.Error()
	}
	holding.Values = append(holding.Values, encoded)
	if r.size += len(encoded.Data); r.size > MaxPart {
		r.err = errPartTooLarge
	}
}

var errPartTooLarge = fmt.Errorf("its part of the snapshot is over the limit of %d bytes", MaxPart)

func (r *recorder) addQueue(q *queue) {
	values := q.values.all()
	for _, c := range q.claims.all() {
		if c.reserved {
			h := c.reservation(q.key)
			r.holding(h)
			for _, e := range values[:c.takes(q)] {
				r.add(h, e.Value)
			}
			values = values[c.takes(q):]
		} else if c.needs(q) > q.values.len() {
			r.Lacks = append(r.Lacks, c.lack(q))
		}
	}
	queued := holder{key: q.key, place: Queued}
	for _, e := range values {
		r.add(queued, e.Value)
	}
	if len(values) > 0 {
		r.holding(queued).Peeked = q.peeked
	}
	for _, w := range q.line.all() {
		if w.batch != nil {
			r.addBlocked(w.batch, r.Node)
		} else {
			r.add(holder{key: q.key, place: NoRoom, node: w.from.Name}, w.value)
		}
	}
}

func (c *claim) reservation(key string) holder { return holder{key, Reserved, c.homeName, c.gear, c} }

func (r *recorder) addTask(t *task) {
	if t.state == Blocked { // it is found in its line
		return
	}
	g := t.describe(r.now)
	if t.state == Started && r.values {
		r.running = append(r.running, t)
	} else if t.state == Started || t.state == Ready {
		for i, in := range t.Gear.Inputs {
			if !in.Peek {
				r.add(holder{key: in.Key, place: InGear, node: r.Node, gear: g.Name}, t.Values[i])
			}
		}
	}
	r.Gears = append(r.Gears, g)
}

func (t *task) describe(now process.Time) GearState {
	g := GearState{Name: t.Gear.Name, State: t.state, Standing: t.Gear.Standing, For: now.Sub(t.since)}
	for _, s := range t.sites {
		if s.link != nil && (t.state == Waiting && !s.present || s.asked()) {
			for _, w := range s.wants {
				if w.first {
					g.Awaits = append(g.Awaits, Spot{s.link.Name, w.Key})
				}
			}
		}
	}
	return g
}

func (r *recorder) addBlocked(b *Batch, at string) {
	g := GearState{State: Blocked}
	if b.task != nil {
		g = b.task.describe(r.now)
	}
	g.Awaits = []Spot{{at, b.Puts[b.next].Key}}
	r.Gears = append(r.Gears, g)
	for _, p := range b.Puts[b.next:] {
		r.add(holder{key: p.Key, place: NoRoom, node: r.Node, gear: g.Name}, p.Value)
	}
}

// encode returns the part, without its values if they cannot all be had.
func (r *recorder) encode() ([]byte, error) {
	if r.err != nil {
		for i := range r.Holdings {
			r.Holdings[i].Values = nil
		}
	}
	r.Holdings = slices.DeleteFunc(r.Holdings, func(h Holding) bool { return h.Place == "" })
	if encoded := Encode(&r.Part); len(encoded) <= MaxPart {
		return encoded, r.err
	}
	return nil, cmp.Or(r.err, errPartTooLarge)
}

// recordings are a node's shares in the snapshots under way. The other parts tell it what arrives.
type recordings struct{ underWay []*recording }

func (rs *recordings) find(id snapshotID) *recording {
	if i := slices.IndexFunc(rs.underWay, func(s *recording) bool { return s.id == id }); i >= 0 {
		return rs.underWay[i]
	}
	return nil
}

// eachOpen calls f for the snapshots that are recording a link.
func (rs *recordings) eachOpen(l *link, f func(*recording)) {
	for _, s := range rs.underWay {
		if slices.Contains(s.open, l) {
			f(s)
		}
	}
}

func (rs *recordings) addMessage(l *link, kind byte) {
	rs.eachOpen(l, func(s *recording) {
		s.InTransit, s.Crediting = s.InTransit || kind < kindCredit, s.Crediting || kind == kindCredit
	})
}

func (rs *recordings) addInFlight(l *link, key string, v Value) {
	rs.eachOpen(l, func(s *recording) { s.add(holder{key: key, place: InFlight, node: l.Name}, v) })
}

// addCommit strikes out a reservation whose commit was in flight. The gear's home
// had committed when it recorded, so the values are in its part.
func (rs *recordings) addCommit(c *claim) {
	rs.eachOpen(c.home, func(s *recording) {
		for _, w := range c.wants {
			*s.holding(c.reservation(w.Key)) = Holding{}
		}
	})
}

// addReturn adds the puts of a gear that was running when the node recorded. They
// depend on its inputs alone, so it might as well have returned before.
func (rs *recordings) addReturn(t *task) {
	for _, s := range rs.underWay {
		i := slices.Index(s.running, t)
		if i < 0 {
			continue
		}
		if s.running = slices.Delete(s.running, i, i+1); t.Err == nil {
			for _, p := range t.Puts {
				s.add(holder{key: p.Key, place: InGear, node: s.Node, gear: t.Gear.Name}, p.Value)
			}
		}
	}
}
