package mesh

import (
	"cmp"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/averaging/lock"
	"github.com/synod/synod/internal/mesh/meshhost"
)

// shelfRounds is how long a lock frame may take to leave. A request and its answer
// then both fit into one exchange, so that neither can be taken for part of the next.
const shelfRounds = 2

const maxLockWait = 24 * time.Hour

// channels are the names of a colour's readings.
var channels = []string{"r", "g", "b"}

// prepareLock makes the process of a Lock node, and opens its socket if it has one.
func (n *Node) prepareLock(cfg Config) (meshhost.Network, error) {
	lc, err := n.lockConfig(cfg)
	if err != nil {
		return nil, err
	}
	if n.process, err = lock.New(lc); err != nil {
		return nil, failf(ErrConfig, "%v", err)
	}
	var listener net.Listener
	if cfg.Listen != "" {
		if listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(n.listen)); err != nil {
			return nil, err
		}
		n.addr = listener.Addr().String()
	}
	n.publish(estimateOfColour(lc.Colour))
	return meshhost.Lines(listener, shelfRounds*lc.Round), nil
}

func (n *Node) lockConfig(cfg Config) (lc lock.Config, err error) {
	lc = lock.Config{
		Original: cfg.Lock.Original, Threshold: cfg.Lock.Threshold, Wait: cfg.Lock.Wait,
		Round: cmp.Or(cfg.Interval, lock.DefaultRound), Rand: rand.New(rand.NewChaCha8(newSeed())),
	}
	switch {
	case len(cfg.Key) > 0:
		return lc, failf(ErrConfig, "the lock method cannot use a key, as its frames have no room for a signature")
	case lc.Round < averaging.MinInterval || lc.Round > averaging.MaxInterval:
		return lc, failf(ErrConfig, "the interval is %v; it must lie between %v and %v", lc.Round, averaging.MinInterval, averaging.MaxInterval)
	case lc.Wait < 0 || lc.Wait > maxLockWait:
		return lc, failf(ErrConfig, "the wait is %v; it must lie between 0 and %v", lc.Wait, maxLockWait)
	}
	if lc.ID, err = lockID(cfg.Name); err != nil {
		return lc, err
	}
	if lc.Colour, err = colourOf(cfg.Readings); err != nil {
		return lc, err
	}
	lc.Neighbours, err = n.lockNeighbours(cfg)
	return lc, err
}

func (n *Node) lockNeighbours(cfg Config) (checked []lock.Neighbour, err error) {
	devices := map[string]bool{}
	for _, neighbour := range cfg.Neighbours {
		id, err := lockID(neighbour.Name)
		if err != nil {
			return nil, err
		}
		endpoint, err := neighbour.endpoint(n.listen)
		switch {
		case err != nil:
			return nil, err
		case endpoint.Device == "" && cfg.Listen == "":
			return nil, failf(ErrConfig, "neighbour %q answers over TCP, so the node needs an address to listen on", neighbour.Name)
		case endpoint.Device != "" && devices[endpoint.Device]:
			return nil, failf(ErrConfig, "two neighbours are on %q, but a serial line leads to one", endpoint.Device)
		}
		devices[endpoint.Device] = true
		checked = append(checked, lock.Neighbour{ID: id, Address: process.Address(neighbour.Addr)})
	}
	return checked, nil
}

func lockID(name string) (lock.ID, error) {
	if len(name) != 1 || name[0] < '0' || name[0] > '9' {
		return 0, failf(ErrConfig, "the lock method names a node by one digit, which %q is not", name)
	}
	return lock.ID(name[0] - '0'), nil
}

func colourOf(readings []Reading) (colour lock.Colour, err error) {
	for channel, name := range channels {
		i := slices.IndexFunc(readings, func(r Reading) bool { return r.Name == name })
		if i < 0 || len(readings) != len(channels) {
			return colour, failf(ErrReading, "the lock method takes exactly three readings, named r, g and b")
		}
		if colour[channel], err = lock.Level(readings[i].Value, readings[i].Weight); err != nil {
			return colour, failf(ErrReading, "%s %v", name, err)
		}
	}
	return colour, nil
}

func estimateOfColour(colour lock.Colour) (estimate Estimate) {
	for channel, name := range slices.Backward(channels) { // which is the order of their names
		estimate.Quantities = append(estimate.Quantities, Quantity{Name: name, Mean: float64(colour[channel])})
	}
	return estimate
}
