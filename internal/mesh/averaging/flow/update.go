package flow

import "slices"

// An edge is one quantity on one link, as this end sees it.
type edge struct {
	flow     mass // to the neighbour
	posted   mass // the flow in the latest message to it
	estimate mass // the neighbour's, as reported or as this node has set it
}

// damping is the inverse of the share of its own flow that a node keeps when it
// takes its neighbour's. If it kept none, as in the paper, two ends whose messages
// cross would swap their flows for ever, and could never fall silent. Keeping
// some also calms the overshoot of dense networks.
const damping = 8

// absorb takes in the peer's latest message. A quantity that it leaves out has
// neither flow nor estimate there.
func (p *peer) absorb() {
	if !p.fresh {
		return
	}
	p.fresh = false
	rest := p.said.entries
	for q, quantity := range p.node.quantities {
		for len(rest) > 0 && rest[0].name < quantity.name {
			rest = rest[1:]
		}
		var said entry
		if len(rest) > 0 && rest[0].name == quantity.name {
			said = rest[0]
		}
		e := &p.edges[q]
		kept := e.flow.plus(said.flow).over(damping)
		e.flow, e.estimate = kept.minus(said.flow), said.estimate
	}
}

// update is one step of Flow Updating for quantity q. It reports whether the node
// and its neighbours were already in agreement.
func (n *node) update(q int) (agreed bool) {
	quantity := &n.quantities[q]
	own, others, members := quantity.reading, mass{}, 1
	for _, p := range n.peers {
		if p.heard {
			own, others, members = own.minus(p.edges[q].flow), others.plus(p.edges[q].estimate), members+1
		}
	}
	average := own.plus(others).over(members)
	quantity.average = average

	quiet := average.tolerance(quietPrecision)
	agreed = !n.strays(q, own, average.tolerance(settledPrecision))
	stirred := n.strays(q, own, quiet)
	for _, p := range n.peers {
		e := &p.edges[q]
		if stirred && p.heard {
			e.flow, e.estimate = e.flow.plus(average.minus(e.estimate)), average
		}
		p.news = p.news || stirred || e.flow.minus(e.posted).exceeds(quiet)
	}
	quantity.show(agreed)
	return agreed
}

// strays reports whether the node's own estimate or a neighbour's is far from their average.
func (n *node) strays(q int, own, tolerance mass) bool {
	average := n.quantities[q].average
	return own.minus(average).exceeds(tolerance) ||
		slices.ContainsFunc(n.peers, func(p *peer) bool { return p.heard && p.edges[q].estimate.minus(average).exceeds(tolerance) })
}
