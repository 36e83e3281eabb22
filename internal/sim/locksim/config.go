package locksim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/averaging/lock"
	"github.com/synod/synod/internal/sim/meshsim"
)

// Method names lock beside the methods of meshsim.
const Method meshsim.Method = "lock"

// Config describes a network. Method is ignored, and the only fault is Loss.
// Every node needs a reading of each of up to three quantities: a whole number
// from 0 to 255, with no weight.
type Config struct {
	meshsim.Config
	// Original is that of [lock.Config].
	Original bool
	// Wait, unless nil, gives the Wait of [lock.Config] for a node with so many neighbours.
	Wait func(neighbours int) time.Duration
}

// survey checks a description, and has meshsim work out its links, parts and
// true means. The network that it returns is for looking at, and never runs.
func survey(config meshsim.Config) (*meshsim.Network, error) {
	if err := checkFaults(config.Faults); err != nil {
		return nil, err
	}
	if len(config.Key) > 0 {
		return nil, errors.New("lock's frames have no room for a key")
	}
	config.Method, config.Trace = meshsim.Flow, nil
	return meshsim.New(config)
}

func checkFaults(faults meshsim.Faults) error {
	if faults.Duplicate != 0 || faults.Reorder != 0 {
		return errors.New("lock runs over TCP or a serial line, so loss is the only fault that can be simulated")
	}
	return nil
}

// colourOf puts a node's readings into channels, in the order of quantities.
func colourOf(readings []averaging.Reading, quantities []string) (colour lock.Colour, err error) {
	if len(quantities) > len(colour) {
		return colour, fmt.Errorf("lock carries %d quantities at most, and there are %d", len(colour), len(quantities))
	}
	for channel, name := range quantities {
		at := slices.IndexFunc(readings, func(r averaging.Reading) bool { return r.Name == name })
		if at < 0 {
			return colour, fmt.Errorf("it has no reading of %q, and lock has no relays", name)
		}
		if colour[channel], err = lock.Level(readings[at].Value.Float(), readings[at].Weight.Float()); err != nil {
			return colour, fmt.Errorf("%q %w", name, err)
		}
	}
	return colour, nil
}
