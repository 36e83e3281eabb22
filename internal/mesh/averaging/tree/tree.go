package tree

import (
	"slices"

	"github.com/synod/synod/internal/mesh/averaging"
)

// New returns a node that runs this method.
func New(config averaging.Config) (*averaging.Node, error) {
	return averaging.NewNode(config, &node{})
}

type node struct {
	local averaging.Local
	peers []*peer
	dirty bool // something has happened since the last round

	// Its place; see election.go.
	rank   rank
	tree   treeID
	depth  uint64
	parent *peer // nil at the root

	// Its count; see counting.go.
	report  report
	answer  answer
	settled bool

	estimate averaging.Estimate
	scratch  []byte
}

// A peer is a neighbour, for the length of one session.
type peer struct {
	node    *node
	session averaging.Session
	said    message // its latest; the zero message names no tree
	lasting bool    // the session is as old as the node's place in its tree
	counted shape   // of its subtree as last added up, or 0 if it was no child
}

// CountsReadings implements [averaging.Counter].
func (*node) CountsReadings() {}

// Code implements [averaging.Method].
func (*node) Code() byte { return 't' }

// Open implements [averaging.Method].
func (n *node) Open(session averaging.Session) averaging.Peer {
	p := &peer{node: n, session: session}
	n.peers = append(n.peers, p)
	n.reshape()
	return p
}

// Receive implements [averaging.Peer].
func (p *peer) Receive(state []byte) error {
	said, err := decode(state)
	if err == nil {
		p.said, p.node.dirty = said, true
	}
	return err
}

// IsParent implements [averaging.Peer].
func (p *peer) IsParent() bool { return p == p.node.parent }

// Close implements [averaging.Peer].
func (p *peer) Close() {
	p.node.peers = slices.DeleteFunc(p.node.peers, func(other *peer) bool { return other == p })
	p.node.reshape()
}

// Round implements [averaging.Method].
func (n *node) Round(local averaging.Local) averaging.Estimate {
	n.observe(local)
	if n.dirty {
		n.elect()
		n.count()
		n.conclude()
		n.post()
		n.estimate, n.dirty = n.describe(), false
	}
	return n.estimate
}

func (n *node) observe(local averaging.Local) {
	if n.rank == 0 {
		n.rank = rankOf(local)
		n.join(treeID{root: n.rank}, nil)
	}
	sameName := func(a, b averaging.Reading) bool { return a.Name == b.Name }
	if local.Opening != n.local.Opening || !slices.EqualFunc(local.Readings, n.local.Readings, sameName) {
		n.reshape()
	}
	n.dirty = n.dirty || !slices.Equal(local.Readings, n.local.Readings)
	n.local = local
}

func (n *node) post() {
	for _, p := range n.peers {
		m := message{tree: n.tree, depth: n.depth, answer: n.answer}
		if p == n.parent {
			m.report = n.report
		}
		if n.settled {
			m.confirmed = p.counted
		}
		n.scratch = m.append(n.scratch[:0])
		p.session.Post(n.scratch)
	}
}

// describe gives the last answer or, before the first, what the node has added up so far.
func (n *node) describe() averaging.Estimate {
	shown := n.answer.totals
	if shown.empty() {
		shown = n.report.totals
	}
	estimate := shown.estimate()
	estimate.Settled = n.settled
	return estimate
}
