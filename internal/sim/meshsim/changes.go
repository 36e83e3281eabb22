package meshsim

import (
	"slices"

	"github.com/synod/synod/internal/mesh/averaging"
)

// SetReadings sets some readings of node i and leaves the rest. A dead node
// finds them when it restarts.
func (n *Network) SetReadings(i int, readings ...averaging.Reading) error {
	node := n.nodes[i]
	if err := n.admit(node.name, readings); err != nil {
		return err
	}
	node.readings = slices.DeleteFunc(node.readings, func(old averaging.Reading) bool {
		return slices.ContainsFunc(readings, func(r averaging.Reading) bool { return r.Name == old.Name })
	})
	node.readings, n.truth = append(node.readings, readings...), nil
	n.tell(i, averaging.SetReadings{Readings: readings})
	return nil
}

// ClearReadings withdraws the named readings of node i, or all if none is named.
func (n *Network) ClearReadings(i int, names ...string) {
	node, event := n.nodes[i], averaging.ClearReadings{Names: names}
	node.readings, n.truth = event.From(node.readings), nil
	n.tell(i, event)
}

// Kill stops node i. Its neighbours are not told.
func (n *Network) Kill(i int) { n.nodes[i].process, n.truth = nil, nil }

// Restart starts node i afresh, dead or not, knowing only its readings and neighbours.
func (n *Network) Restart(i int) error { return n.boot(i) }

// Join adds a node, links it to the neighbours given, and returns its index.
func (n *Network) Join(name string, readings []averaging.Reading, neighbours ...int) (int, error) {
	if err := n.add(name, readings); err != nil {
		return 0, err
	}
	i := len(n.nodes) - 1
	for _, j := range neighbours {
		n.Link(i, j)
	}
	return i, n.boot(i)
}

// Link makes two nodes neighbours, and tells both.
func (n *Network) Link(a, b int) { n.wire(a, b, a != b) }

// Unlink parts two neighbours, and tells both.
func (n *Network) Unlink(a, b int) { n.wire(a, b, false) }

func (n *Network) wire(a, b int, linked bool) {
	for _, ends := range [][2]int{{a, b}, {b, a}} {
		node := n.nodes[ends[0]]
		at, found := slices.BinarySearch(node.neighbours, ends[1])
		switch {
		case found == linked:
			continue
		case linked:
			node.neighbours = slices.Insert(node.neighbours, at, ends[1])
		default:
			node.neighbours = slices.Delete(node.neighbours, at, at+1)
		}
		node.rewired, n.truth = true, nil
	}
}

// Cut loses every datagram from one node to another, and tells neither. The link
// is one-way until the other direction is cut too.
func (n *Network) Cut(from, to int) { n.cut[[2]int{from, to}], n.truth = true, nil }

// Mend undoes [Network.Cut].
func (n *Network) Mend(from, to int) {
	delete(n.cut, [2]int{from, to})
	n.truth = nil
}

// IsCut reports whether datagrams from one node to another are cut off.
func (n *Network) IsCut(from, to int) bool { return n.cut[[2]int{from, to}] }

// SetFaults changes what befalls datagrams from now on.
func (n *Network) SetFaults(faults Faults) error {
	if err := faults.check(); err != nil {
		return err
	}
	n.faults = faults
	return nil
}
