package wiring

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/lists"
)

// A Machine holds a plan and its assignments. Its zero value has no plan.
type Machine struct {
	plan Plan
	// places follows plan.Names. In a tree it goes level by level, and all are present.
	places  []place
	started bool
	named   uint64 // how many names a tree has made up; none is made twice

	edgesAt [][]Edge // from or to each static place
}

type place struct {
	Peer
	token  string // empty if the place is vacant
	silent bool
}

func vacant(name string) place { return place{Peer: Peer{Name: name}} }

func (p place) present() bool { return p.token != "" && !p.silent }

func (m *Machine) isTree() bool { return m.plan.Arity > 0 }

func (m *Machine) heldBy(token string) int {
	return slices.IndexFunc(m.places, func(p place) bool { return p.token == token && token != "" })
}

func (m *Machine) called(name string) int {
	return slices.IndexFunc(m.places, func(p place) bool { return p.Name == name })
}

func (m *Machine) missing() (n int) {
	return len(m.places) - lists.Count(m.places, place.present)
}

func (m *Machine) adopt(p Plan) error {
	if err := p.Check(); err != nil {
		return err
	}
	switch difference := m.plan.difference(p); {
	case difference == "":
	case slices.ContainsFunc(m.places, func(p place) bool { return p.token != "" }):
		return refuse(ErrChanged, "%s", difference)
	default:
		m.reset(p)
	}
	return nil
}

func (m *Machine) reset(p Plan) {
	*m = Machine{plan: p, started: p.Arity > 0, edgesAt: make([][]Edge, len(p.Names))}
	m.places = lists.Map(p.Names, vacant)
	for _, e := range p.Edges {
		if m.edgesAt[e.From] = append(m.edgesAt[e.From], e); e.To != e.From {
			m.edgesAt[e.To] = append(m.edgesAt[e.To], e)
		}
	}
}

func (m *Machine) join(p place) error {
	err := cmp.Or(checkText("token", p.token), checkText("node's address", p.Addr), checkText("node's name", cmp.Or(p.Name, "any")))
	if err != nil {
		return err
	}
	i, err := m.placeFor(p)
	if err != nil {
		return err
	}
	p.Name = m.places[i].Name
	m.places[i] = p
	m.started = m.started || m.missing() == 0
	return nil
}

func (m *Machine) placeFor(p place) (int, error) {
	own, wanted := m.heldBy(p.token), m.called(p.Name)
	switch {
	case own >= 0 && (p.Name == "" || own == wanted):
		return own, nil
	case own >= 0:
		return 0, fmt.Errorf("the node asks to be %q, but its token is that of %q", p.Name, m.places[own].Name)
	case wanted >= 0 && m.places[wanted].present():
		return 0, refuse(ErrTaken, "the name %q is held by the node at %q", p.Name, m.places[wanted].Addr)
	case wanted >= 0:
		return wanted, nil
	case m.isTree():
		return m.grow(p.Name)
	case p.Name != "":
		return 0, fmt.Errorf("the topology has no node %q; its first are %q", p.Name, m.plan.Names[:min(8, len(m.plan.Names))])
	}
	return m.freePlace()
}

// freePlace takes a silent node's only if none is vacant.
func (m *Machine) freePlace() (int, error) {
	if i := slices.IndexFunc(m.places, func(p place) bool { return p.token == "" }); i >= 0 {
		return i, nil
	}
	if i := slices.IndexFunc(m.places, func(p place) bool { return p.silent }); i >= 0 {
		return i, nil
	}
	return 0, refuse(ErrTaken, "this is a node too many: the topology has %d, and all have joined", len(m.places))
}

func (m *Machine) grow(name string) (int, error) {
	if len(m.places) == MaxNodes {
		return 0, refuse(ErrTaken, "this is a node too many: the tree has reached its limit of %d", MaxNodes)
	}
	for name == "" || m.called(name) >= 0 {
		name = fmt.Sprint("node", m.named)
		m.named++
	}
	m.places = append(m.places, vacant(name))
	return len(m.places) - 1, nil
}

func (m *Machine) release(token string, silent bool) {
	switch i, last := m.heldBy(token), len(m.places)-1; {
	case i < 0:
	case m.isTree():
		m.places[i] = m.places[last]
		m.places = m.places[:last]
	case silent:
		m.places[i].silent = true
	default:
		m.places[i] = vacant(m.places[i].Name)
	}
	if !m.isTree() && m.missing() == len(m.places) { // the run is over, and whoever comes next begins another
		m.started = false
	}
}

// Present returns the tokens of the nodes that hold a place and have not lapsed.
func (m *Machine) Present() (tokens []string) {
	for _, p := range m.places {
		if p.present() {
			tokens = append(tokens, p.token)
		}
	}
	return tokens
}
