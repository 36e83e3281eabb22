package tree

import (
	"slices"

	"github.com/synod/synod/internal/mesh/averaging"
)

// A rank is a node's claim to be the root: the highest wins. It is never zero.
type rank uint64

// rankOf favours nodes with many neighbours, which are seldom at the edge of a
// network and so give a shallow tree. Chance decides among those.
func rankOf(local averaging.Local) rank {
	return rank(uint64(min(local.Neighbours, 255))<<56 | local.Incarnation>>8 | 1)
}

// A treeID names a tree. A node only ever moves to a better one.
type treeID struct {
	term uint64
	root rank
}

func (t treeID) beats(u treeID) bool { return t.term > u.term || t.term == u.term && t.root > u.root }

// elect finds the node's place.
func (n *node) elect() {
	if n.parent != nil && !slices.Contains(n.peers, n.parent) {
		n.replaceParent()
	}
	best := n.bestPeer(func(p *peer) bool { return p.said.tree.beats(n.tree) })
	if best == nil {
		return
	}
	if own := (treeID{best.said.tree.term, n.rank}); own.beats(best.said.tree) {
		n.join(own, nil)
	} else {
		n.join(best.said.tree, best)
	}
}

// replaceParent mends the tree in place if that is safe, and starts a new term if not.
func (n *node) replaceParent() {
	n.parent = n.bestPeer(func(p *peer) bool { return p.lasting && p.said.tree == n.tree && p.said.depth < n.depth })
	if n.parent == nil {
		n.join(treeID{n.tree.term + 1, n.rank}, nil)
	}
}

// bestPeer returns, of the peers that are fit, the shallowest in the best tree.
func (n *node) bestPeer(fit func(*peer) bool) (best *peer) {
	for _, p := range n.peers {
		if fit(p) && (best == nil || p.said.tree.beats(best.said.tree) ||
			p.said.tree == best.said.tree && p.said.depth < best.said.depth) {
			best = p
		}
	}
	return best
}

func (n *node) join(tree treeID, parent *peer) {
	n.tree, n.parent, n.depth = tree, parent, 0
	if parent != nil {
		n.depth = parent.said.depth + 1
	}
	for _, p := range n.peers {
		p.lasting = true
	}
	n.answer.edition = 0
	n.reshape()
}
