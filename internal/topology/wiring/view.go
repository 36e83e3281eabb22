package wiring

import (
	"fmt"
	"slices"
)

// Parent is the label by which a node of a tree knows its parent. The root has none.
const Parent = "parent"

// Child returns the label by which a node of a tree knows a child, counted from 0.
func Child(i int) string { return fmt.Sprint("child", i) }

// A Peer is a node. Its address is empty while nobody holds the name.
type Peer struct {
	Name string `json:"name"`
	Addr string `json:"addr,omitempty"`
}

// A Neighbour is a peer, and the label by which one node knows it.
type Neighbour struct {
	Label string `json:"label"`
	Peer
}

// A View is all that one node is told.
type View struct {
	Name string `json:"name"`
	// Neighbours are the heads of the node's edges. A peer may have several labels,
	// and may be the node itself.
	Neighbours []Neighbour `json:"neighbours,omitempty"`
	// Inbound are the nodes that have this one as a neighbour, each once.
	Inbound []Peer `json:"inbound,omitempty"`
	// Started is the word to start. In a tree it is given at once. A client never takes it back.
	Started bool `json:"started,omitempty"`
	// Missing counts the nodes that the start is waiting for.
	Missing int `json:"missing,omitempty"`
	// Arity is that of the tree, or zero if the topology is static.
	Arity int `json:"arity,omitempty"`
}

// Equal reports whether two views say the same.
func (v View) Equal(other View) bool {
	return v.Name == other.Name && v.Started == other.Started && v.Missing == other.Missing && v.Arity == other.Arity &&
		slices.Equal(v.Neighbours, other.Neighbours) && slices.Equal(v.Inbound, other.Inbound)
}

// View returns what the holder of a token is told, if it has a place.
func (m *Machine) View(token string) (v View, ok bool) {
	self := m.heldBy(token)
	if self < 0 {
		return View{}, false
	}
	v = View{Name: m.places[self].Name, Started: m.started, Arity: m.plan.Arity}
	if !m.started {
		v.Missing = m.missing()
	}
	if m.isTree() {
		m.wireTree(&v, self)
	} else {
		m.wireStatic(&v, self)
	}
	return v, true
}

func (m *Machine) wireStatic(v *View, self int) {
	listed := map[int]bool{}
	for _, e := range m.edgesAt[self] {
		if e.From == self {
			v.Neighbours = append(v.Neighbours, Neighbour{e.Label, m.places[e.To].Peer})
		}
		if e.To == self && !listed[e.From] {
			v.Inbound, listed[e.From] = append(v.Inbound, m.places[e.From].Peer), true
		}
	}
}

func (m *Machine) wireTree(v *View, self int) {
	link := func(label string, other int) {
		v.Neighbours = append(v.Neighbours, Neighbour{label, m.places[other].Peer})
		v.Inbound = append(v.Inbound, m.places[other].Peer)
	}
	if self > 0 {
		link(Parent, (self-1)/v.Arity)
	}
	first := self*v.Arity + 1
	for i := range min(v.Arity, len(m.places)-first) {
		link(Child(i), first+i)
	}
}
