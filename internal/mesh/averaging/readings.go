package averaging

import (
	"cmp"
	"fmt"
	"slices"
)

// MaxReadings bounds the readings of one node, over all its sensors.
const MaxReadings = 4096

func (n *Node) setReadings(readings []Reading) error {
	merged, err := SetReadings{readings}.Into(n.local.Readings)
	if err != nil {
		return err
	}
	n.local.Readings, n.stirred = merged, true
	if _, counts := n.method.(Counter); counts {
		for i := 1; i < len(merged); i++ {
			n.sensors = n.sensors || merged[i].Name == merged[i-1].Name
		}
	}
	return nil
}

// Into returns what a node would hold after the event. A node's readings are in the order
// of their names, and then of their sensors.
func (e SetReadings) Into(held []Reading) ([]Reading, error) {
	if err := CheckReadings(e.Readings); err != nil {
		return nil, err
	}
	merged := slices.Clone(held)
	for _, r := range e.Readings {
		r.Weight = cmp.Or(r.Weight, One)
		if at, found := slices.BinarySearchFunc(merged, r, compareReadings); found {
			merged[at] = r
		} else {
			merged = slices.Insert(merged, at, r)
		}
	}
	quantities := 0
	for i, r := range merged {
		if i == 0 || r.Name != merged[i-1].Name {
			quantities++
		}
	}
	switch {
	case quantities > MaxQuantities:
		return nil, fmt.Errorf("the node would have %d quantities, and the limit is %d", quantities, MaxQuantities)
	case len(merged) > MaxReadings:
		return nil, fmt.Errorf("the node's sensors would have %d readings, and the limit is %d", len(merged), MaxReadings)
	}
	return merged, nil
}

// From returns what a node would hold after the event.
func (e ClearReadings) From(held []Reading) []Reading {
	return slices.DeleteFunc(slices.Clone(held), func(r Reading) bool {
		return r.Sensor == e.Sensor && (len(e.Names) == 0 || slices.Contains(e.Names, r.Name))
	})
}

func compareReadings(a, b Reading) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Sensor, b.Sensor))
}
