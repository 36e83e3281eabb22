package flow

import (
	"cmp"
	"slices"

	"github.com/synod/synod/internal/mesh/averaging"
)

// When a quantity's last reading is gone, the nodes' distances to a reading count
// upwards together. They hide it well before they forget it, because forgetting
// its flows one node at a time stirs up the estimates once more.
const (
	hideHops   = 512
	forgetHops = 1024
)

type quantity struct {
	name    string
	hops    int  // to the nearest reading
	reading mass // the node's own
	average mass
	mean    float64
	shown   bool
}

func find(quantities []quantity, name string) (at int, found bool) {
	return slices.BinarySearchFunc(quantities, name, func(q quantity, name string) int { return cmp.Compare(q.name, name) })
}

// survey brings the list of quantities up to date with the node's readings and
// what its peers have said.
func (n *node) survey() {
	list := n.known()
	sameHops := func(a, b quantity) bool { return a.name == b.name && a.hops == b.hops }
	if !slices.EqualFunc(list, n.quantities, sameHops) {
		n.tellAll()
		for _, p := range n.peers {
			p.edges = realign(p.edges, n.quantities, list)
		}
	}
	for i, q := range list {
		if at, found := find(n.quantities, q.name); found {
			list[i].mean, list[i].shown = n.quantities[at].mean, n.quantities[at].shown
		}
	}
	n.quantities = list
}

// known lists the quantities that are within reach, with their readings and hops.
func (n *node) known() []quantity {
	list := make([]quantity, 0, len(n.quantities))
	for _, r := range n.local.Readings {
		if last := len(list) - 1; last >= 0 && list[last].name == r.Name {
			list[last].reading = list[last].reading.plus(massOf(r))
		} else {
			list = append(list, quantity{name: r.Name, reading: massOf(r)})
		}
	}
	n.truncated = false
	for _, p := range n.peers {
		for _, e := range p.said.entries {
			if at, found := find(list, e.name); found {
				list[at].hops = min(list[at].hops, e.hops+1)
			} else if e.hops+1 < forgetHops {
				list = slices.Insert(list, at, quantity{name: e.name, hops: e.hops + 1})
			}
		}
		if len(list) > averaging.MaxQuantities {
			list, n.truncated = list[:averaging.MaxQuantities], true
		}
	}
	return list
}

// realign turns edges that are in step with one list into edges in step with another.
func realign(edges []edge, from, to []quantity) []edge {
	aligned := make([]edge, len(to))
	for i, q := range to {
		if at, found := find(from, q.name); found {
			aligned[i] = edges[at]
		}
	}
	return aligned
}

// show updates the mean. With no weight to divide by, the last one stands until
// the neighbours agree that there is none.
func (q *quantity) show(agreed bool) {
	switch {
	case q.hops >= hideHops:
		q.shown = false
	case faint.Less(q.average.weight):
		q.mean, q.shown = q.average.sum.Over(q.average.weight), true
	case agreed:
		q.shown = false
	}
}
