package meshsim

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/averaging/flow"
	"github.com/synod/synod/internal/mesh/averaging/tree"
)

// Method names an averaging protocol.
type Method string

// The methods.
const (
	Tree Method = "tree"
	Flow Method = "flow"
)

func (m Method) start(config averaging.Config) (*averaging.Node, error) {
	if m == Flow {
		return flow.New(config)
	}
	return tree.New(config)
}

// MaxDelay is the most rounds by which a datagram can be late.
const MaxDelay = 4

// Config describes a network at its start. Nodes are known by their index in Names.
type Config struct {
	Method Method // Tree if empty
	Names  []string
	// Neighbours lists each node's. A link needs naming at one end only; loops and
	// repeats are ignored.
	Neighbours [][]int
	// Readings lists each node's; a node with none is a relay. See [RandomReadings].
	Readings [][]averaging.Reading
	// Quantities fixes the order of results. Others follow as they first appear.
	Quantities []string
	Faults     Faults
	Key        []byte
	Seed       uint64
	// Interrupt, unless nil, is called by [Run] before each round. An error from it ends the run.
	Interrupt func() error
	// Trace, unless nil, is told what happens. That does not change the run.
	Trace func(Traced)
}

// Faults are the chances, from 0 to 1, of what befalls each datagram.
type Faults struct {
	Loss      float64
	Duplicate float64
	Reorder   float64 // it is late by 1 to MaxDelay rounds
}

func (f Faults) check() error {
	for _, chance := range []float64{f.Loss, f.Duplicate, f.Reorder} {
		if !(chance >= 0 && chance <= 1) {
			return fmt.Errorf("a fault's chance is %v; it must lie between 0 and 1", chance)
		}
	}
	return nil
}

func (c Config) check() error {
	switch {
	case c.Method != "" && c.Method != Tree && c.Method != Flow:
		return fmt.Errorf("unknown method %q; there are %s and %s", c.Method, Tree, Flow)
	case len(c.Names) == 0:
		return errors.New("the network has no nodes")
	case len(c.Neighbours) > len(c.Names) || len(c.Readings) > len(c.Names):
		return fmt.Errorf("neighbours or readings are given for more than the %d nodes", len(c.Names))
	}
	for i, neighbours := range c.Neighbours {
		for _, j := range neighbours {
			if j < 0 || j >= len(c.Names) {
				return fmt.Errorf("node %q has the neighbour %d, and there is no such node", c.Names[i], j)
			}
		}
	}
	return c.Faults.check()
}

// The random streams of a seed. They are apart so that, say, more loss does not
// also change the readings.
const (
	readingStream = iota + 1
	bootStream
	faultStream
)

// RandomReadings draws, for each node and quantity, an integer from 0 to 255.
func RandomReadings(seed uint64, nodes int, quantities ...string) [][]averaging.Reading {
	random := rand.New(rand.NewPCG(seed, readingStream))
	readings := make([][]averaging.Reading, nodes)
	for i := range readings {
		for _, name := range quantities {
			value := averaging.Value(random.Uint64N(256)) * averaging.One
			readings[i] = append(readings[i], averaging.Reading{Name: name, Value: value})
		}
	}
	return readings
}
