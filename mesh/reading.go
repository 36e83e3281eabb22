package mesh

import (
	"slices"

	"github.com/synod/synod/internal/mesh/averaging"
)

// A Reading is one node's value of a quantity.
type Reading struct {
	// Name is printable text of up to 64 bytes. A network has up to 256 quantities.
	Name string
	// Value lies between -1e12 and 1e12, and is rounded to a millionth.
	Value float64
	// Weight lies between 0.001 and 1e6. Zero means 1.
	Weight float64
}

// Set gives the node these readings, and leaves its others as they are. If it
// fails, it sets none of them.
func (n *Node) Set(readings ...Reading) error { return n.SetSensor("", readings...) }

// Clear withdraws the readings that [Node.Set] gave of these quantities, or of all if
// it is given none. The node goes on relaying those of others.
func (n *Node) Clear(names ...string) error { return n.ClearSensor("", names...) }

// SetSensor is Set for one of several sensors at this node. Each sensor's reading of a
// quantity counts. A node holds up to 4,096 readings. The sensor of Set is "".
func (n *Node) SetSensor(sensor string, readings ...Reading) error {
	fixed, err := fixedPoint(readings)
	if err != nil {
		return err
	}
	for i := range fixed {
		fixed[i].Sensor = sensor
	}
	event := averaging.SetReadings{Readings: fixed}
	n.changing.Lock()
	defer n.changing.Unlock()
	held, err := event.Into(n.held)
	if err != nil {
		return failf(ErrReading, "%v", err)
	}
	if err := n.submit(event); err != nil {
		return err
	}
	n.held = held
	return nil
}

// ClearSensor is Clear for the readings that [Node.SetSensor] gave.
func (n *Node) ClearSensor(sensor string, names ...string) error {
	event := averaging.ClearReadings{Sensor: sensor, Names: slices.Clone(names)}
	n.changing.Lock()
	defer n.changing.Unlock()
	if err := n.submit(event); err != nil {
		return err
	}
	n.held = event.From(n.held)
	return nil
}

func fixedPoint(readings []Reading) ([]averaging.Reading, error) {
	fixed := make([]averaging.Reading, len(readings))
	for i, r := range readings {
		value, err := averaging.FromFloat(r.Value)
		if err != nil {
			return nil, failf(ErrReading, "quantity %.64q: %v", r.Name, err)
		}
		// A weight that rounds to zero must not pass for the default.
		weight, err := averaging.FromFloat(r.Weight)
		if err != nil || weight == 0 && r.Weight != 0 {
			return nil, failf(ErrReading, "quantity %.64q has the weight %g; a weight lies between %v and %v",
				r.Name, r.Weight, averaging.MinWeight, averaging.MaxWeight)
		}
		fixed[i] = averaging.Reading{Name: r.Name, Value: value, Weight: weight}
	}
	if err := averaging.CheckReadings(fixed); err != nil {
		return nil, failf(ErrReading, "%v", err)
	}
	return fixed, nil
}
