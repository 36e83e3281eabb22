package flow

import (
	"slices"

	"github.com/synod/synod/internal/mesh/averaging"
)

// New returns a node that runs this method.
func New(config averaging.Config) (*averaging.Node, error) {
	return averaging.NewNode(config, &node{dirty: true})
}

// calmHops is how far all estimates must agree for a node to call its own settled.
const calmHops = 32

type node struct {
	local      averaging.Local
	peers      []*peer
	quantities []quantity // by name
	truncated  bool
	calm       int  // hops to the nearest node that disagrees with a neighbour, up to calmHops
	dirty      bool // something has happened since the last round

	estimate averaging.Estimate
	scratch  []byte
}

// A peer is a neighbour, for the length of one session.
type peer struct {
	node    *node
	session averaging.Session
	said    message // its latest
	heard   bool    // it has said something
	fresh   bool    // and no round has taken that in yet
	edges   []edge  // in step with the node's quantities
	news    bool    // it needs a message
}

// Code implements [averaging.Method].
func (*node) Code() byte { return 'f' }

// Open implements [averaging.Method].
func (n *node) Open(session averaging.Session) averaging.Peer {
	p := &peer{node: n, session: session, edges: make([]edge, len(n.quantities)), news: true}
	n.peers, n.dirty = append(n.peers, p), true
	return p
}

// Receive implements [averaging.Peer].
func (p *peer) Receive(state []byte) error {
	said, err := decode(state)
	if err == nil {
		p.said, p.heard, p.fresh, p.node.dirty = said, true, true, true
	}
	return err
}

// IsParent implements [averaging.Peer].
func (*peer) IsParent() bool { return false }

// Close implements [averaging.Peer].
func (p *peer) Close() {
	p.node.peers = slices.DeleteFunc(p.node.peers, func(other *peer) bool { return other == p })
	p.node.dirty = true
}

// Round implements [averaging.Method].
func (n *node) Round(local averaging.Local) averaging.Estimate {
	if !n.dirty && local.Opening == n.local.Opening && slices.Equal(local.Readings, n.local.Readings) {
		return n.estimate
	}
	n.local, n.dirty = local, false
	n.survey()
	for _, p := range n.peers {
		p.absorb()
	}
	agreed := true
	for q := range n.quantities {
		agreed = n.update(q) && agreed
	}
	n.judge(agreed)
	n.post()
	n.estimate = n.describe()
	return n.estimate
}

// judge works out how far the calm around the node reaches.
func (n *node) judge(agreed bool) {
	calm := calmHops
	for _, p := range n.peers {
		calm = min(calm, p.said.calm+1)
		agreed = agreed && p.heard
	}
	if !agreed || n.local.Opening {
		calm = 0
	}
	// A disagreement is looked at again in the next round, even with no peer to prompt it.
	n.dirty = !agreed
	if calm != n.calm {
		n.calm = calm
		n.tellAll()
	}
}

func (n *node) tellAll() {
	for _, p := range n.peers {
		p.news = true
	}
}

func (n *node) post() {
	m := message{n.calm, make([]entry, len(n.quantities))}
	for _, p := range n.peers {
		if !p.news {
			continue
		}
		for q, quantity := range n.quantities {
			e := &p.edges[q]
			m.entries[q] = entry{quantity.name, quantity.hops, e.flow, quantity.average}
			e.posted = e.flow
		}
		n.scratch, p.news = m.append(n.scratch[:0]), false
		p.session.Post(n.scratch)
	}
}

func (n *node) describe() averaging.Estimate {
	estimate := averaging.Estimate{Settled: n.calm == calmHops, Truncated: n.truncated}
	for _, q := range n.quantities {
		if q.shown {
			estimate.Quantities = append(estimate.Quantities, averaging.Quantity{Name: q.name, Mean: q.mean})
		}
	}
	return estimate
}
