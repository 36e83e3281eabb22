package tree

// A shape numbers the forms that a node's subtree takes. It rises when anything
// in it changes but a reading's value or weight: a link, a parent, a quantity's name.
type shape uint64

// A report is what a child tells its parent about its subtree.
type report struct {
	shape  shape  // never 0
	charge uint64 // the sum of the charges of every session of every node in it
	totals totals
}

// An answer is totals that a root found whole.
type answer struct {
	edition uint64 // rises within a tree; 0 for an answer kept from another
	totals  totals
}

func (n *node) reshape() {
	n.report.shape++
	n.dirty = true
}

// count adds up the node's subtree.
func (n *node) count() {
	n.report.totals, n.report.charge = totalsOf(n.local.Readings), 0
	if n.local.Opening {
		// There may be nodes behind that link, so add a charge that nothing cancels.
		n.report.charge = uint64(n.rank)
	}
	for _, p := range n.peers {
		var child report
		if p.said.tree == n.tree && p != n.parent {
			child = p.said.report
		}
		if child.shape != p.counted {
			p.counted = child.shape
			n.reshape()
		}
		n.report.charge += p.session.Charge() + child.charge
		n.report.totals = n.report.totals.plus(child.totals)
	}
}

// conclude finds the newest answer, and whether it is settled.
func (n *node) conclude() {
	for _, p := range n.peers {
		switch theirs := p.said.answer; {
		case p.said.tree == n.tree && theirs.edition > n.answer.edition:
			n.answer = theirs
		case n.answer.totals.empty():
			n.answer.totals = theirs.totals // an old answer beats none
		}
	}
	if n.parent != nil {
		n.settled = n.parent.said.confirmed == n.report.shape
		return
	}
	n.settled = n.report.charge == 0
	if n.settled && (n.answer.edition == 0 || !n.answer.totals.equal(n.report.totals)) {
		n.answer = answer{n.answer.edition + 1, n.report.totals}
	}
}
