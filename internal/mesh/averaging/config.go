package averaging

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/synod/synod/internal/base/process"
)

// The limits of a mesh.
const (
	MaxDatagram     = 1200 // bytes of UDP payload; every IPv6 path carries that whole
	MaxQuantities   = 256  // in the whole network
	MaxQuantityName = 64   // bytes
	MaxNeighbours   = 1 << 16
	MinKey          = 16 // bytes

	MinWeight = One / 1000
	MaxWeight = 1_000_000 * One

	MinInterval     = time.Millisecond
	DefaultInterval = 100 * time.Millisecond
	MaxInterval     = time.Hour
)

// Config describes one node.
type Config struct {
	// Name is what the node's neighbours call it. Datagrams are matched to
	// neighbours by name, not by the address that they come from.
	Name       string
	Neighbours []Neighbour
	// Readings are the first ones. A node with none is a relay.
	Readings []Reading
	// Key, unless empty, authenticates datagrams. All nodes need the same one.
	Key []byte
	// Interval is the length of a round, in which the node sends each neighbour
	// one datagram at most. Zero means DefaultInterval. All nodes need about the same.
	Interval time.Duration
	// Seed must be unpredictable and new at each start. It is all that tells a
	// node from its former self, and so a fresh datagram from a recorded one.
	Seed [32]byte
}

// A Neighbour is a node that this one talks to. A link is used only if each end
// lists the other.
type Neighbour struct {
	Name string
	Addr process.Address
}

// A Reading is one sensor's value of a named quantity.
type Reading struct {
	Name   string
	Value  Value
	Weight Value // zero means One
	// Sensor tells apart one node's readings of a quantity. It never leaves the node.
	Sensor string
}

// Check says what is wrong with c, if anything.
func (c Config) Check() error {
	switch {
	case c.Name == "":
		return errors.New("the node has no name")
	case len(c.Key) > 0 && len(c.Key) < MinKey:
		return fmt.Errorf("the key has %d bytes; it needs at least %d", len(c.Key), MinKey)
	case c.Interval != 0 && (c.Interval < MinInterval || c.Interval > MaxInterval):
		return fmt.Errorf("the interval is %v; it must lie between %v and %v", c.Interval, MinInterval, MaxInterval)
	case c.Seed == [32]byte{}:
		return errors.New("the node has no random seed")
	}
	if err := CheckNeighbours(c.Name, c.Neighbours); err != nil {
		return err
	}
	return CheckReadings(c.Readings)
}

// CheckNeighbours says what is wrong with a list of neighbours for the node named self.
func CheckNeighbours(self string, neighbours []Neighbour) error {
	if len(neighbours) > MaxNeighbours {
		return fmt.Errorf("%d neighbours are too many; the limit is %d", len(neighbours), MaxNeighbours)
	}
	seen := make(map[string]bool, len(neighbours))
	for _, n := range neighbours {
		switch {
		case n.Name == "":
			return fmt.Errorf("the neighbour at %q has no name", n.Addr)
		case n.Name == self:
			return fmt.Errorf("node %q is listed as its own neighbour", self)
		case n.Addr == "":
			return fmt.Errorf("neighbour %q has no address", n.Name)
		case seen[n.Name]:
			return fmt.Errorf("neighbour %q is listed twice", n.Name)
		}
		seen[n.Name] = true
	}
	return nil
}

// CheckReadings says what is wrong with one sensor's readings.
func CheckReadings(readings []Reading) error {
	if len(readings) > MaxQuantities {
		return fmt.Errorf("%d quantities are too many; the limit is %d", len(readings), MaxQuantities)
	}
	seen := make(map[string]bool, len(readings))
	for _, r := range readings {
		if err := r.Check(); err != nil {
			return err
		}
		if seen[r.Name] {
			return fmt.Errorf("quantity %q is given twice", r.Name)
		}
		seen[r.Name] = true
	}
	return nil
}

// Check says what is wrong with r, if anything.
func (r Reading) Check() error {
	if err := CheckQuantityName(r.Name); err != nil {
		return err
	}
	if r.Value < -MaxValue || r.Value > MaxValue {
		return fmt.Errorf("quantity %q: %v is %w", r.Name, r.Value, ErrOverflow)
	}
	if r.Weight != 0 && (r.Weight < MinWeight || r.Weight > MaxWeight) {
		return fmt.Errorf("quantity %q has the weight %v; a weight lies between %v and %v", r.Name, r.Weight, MinWeight, MaxWeight)
	}
	return nil
}

// CheckQuantityName says what is wrong with the name of a quantity. Names travel
// to every node's terminal and logs, so they must be plain text.
func CheckQuantityName(name string) error {
	switch {
	case name == "":
		return errors.New("a quantity has no name")
	case len(name) > MaxQuantityName:
		return fmt.Errorf("the name of quantity %.20q... has %d bytes; the limit is %d", name, len(name), MaxQuantityName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the name of quantity %q is not printable UTF-8", name)
	}
	return nil
}
