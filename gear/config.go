package gear

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/host"
)

const (
	maxWorkers    = 4096
	maxNeighbours = 128
)

// Config describes a node. Its zero value is a lone node on a free port of loopback.
type Config struct {
	// Manager is the host:port of "synod topology serve", which names and wires the node.
	Manager string
	// Name is the node's. With a Manager it is optional, and asks for that place in
	// the topology. Without one the default is "node".
	Name string
	// Neighbours wires a node that has no Manager. It gives the host:port of each by
	// its name. A link has to be listed at both ends.
	Neighbours map[string]string

	// Listen is the host:port for neighbours and "synod gear inspect". The default is
	// a free port of 127.0.0.1. A Manager knows a node by its address, so one that
	// restarts on the same port has the same name.
	Listen string
	// Listener, if set, is used in place of Listen. It is closed with the node, or if
	// that fails to start.
	Listener net.Listener
	// Advertise is the host:port that others dial, if that is not the one listened on.
	Advertise string

	// TLS is a member's certificate from the cluster's CA, which covers the node's host.
	// Each node needs one of its own, but the name in it need not be the node's.
	TLS *synod.TLS
	// Insecure allows addresses beyond loopback without TLS.
	Insecure bool

	// Workers is how many gears may run at once; by default, GOMAXPROCS.
	Workers int
	// QueueLimit is how many values a queue holds before puts wait; 1024 by default.
	QueueLimit int
	// Patience is how long a gear waits before the node logs why; 10 s by default.
	Patience time.Duration
	// Logger is by default slog's.
	Logger *slog.Logger
	// Trace, if set, receives the node's runs and messages with their vector clocks,
	// for "synod trace". A node that has one logs each neighbour that has none.
	Trace io.Writer
}

func (c Config) withDefaults() Config {
	c.Listen, c.Logger = cmp.Or(c.Listen, "127.0.0.1:0"), cmp.Or(c.Logger, slog.Default())
	c.Workers = cmp.Or(c.Workers, min(runtime.GOMAXPROCS(0), maxWorkers))
	if c.Manager == "" {
		c.Name = cmp.Or(c.Name, "node")
	}
	return c
}

func (c Config) check() error {
	switch {
	case c.Manager != "" && len(c.Neighbours) > 0:
		return errors.New("a node is wired by its Manager or by its Neighbours, so give only one")
	case c.Workers < 1 || c.Workers > maxWorkers:
		return fmt.Errorf("the number of Workers must be from 1 to %d", maxWorkers)
	case c.QueueLimit < 0 || c.Patience < 0:
		return errors.New("neither QueueLimit nor Patience may be negative")
	case len(c.Neighbours) > maxNeighbours:
		return fmt.Errorf("a node may have %d neighbours", maxNeighbours)
	}
	for name, address := range c.Neighbours {
		if err := cmp.Or(dataflow.CheckName("neighbour", name), c.checkAddress(address)); err != nil {
			return fmt.Errorf("neighbour %.40q: %w", name, err)
		}
	}
	listen := c.Listen
	if c.Listener != nil {
		listen = c.Listener.Addr().String()
	}
	if err := cmp.Or(dataflow.CheckName("node", cmp.Or(c.Name, "any")), c.checkAddress(listen)); err != nil {
		return err
	}
	host, _, err := net.SplitHostPort(cmp.Or(c.Advertise, listen))
	if ip, _ := netip.ParseAddr(host); err != nil || host == "" || ip.IsUnspecified() {
		return fmt.Errorf("others cannot dial %q; set Advertise to a host:port that they can", cmp.Or(c.Advertise, listen))
	}
	return nil
}

func (c Config) exposure() host.Exposure {
	return host.Exposure{Authenticated: c.TLS != nil, Insecure: c.Insecure}
}

func (c Config) checkAddress(address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fmt.Errorf("the address %q is not of the form host:port", address)
	}
	if !c.exposure().Allows(address) {
		return fmt.Errorf("%s is beyond loopback, where anyone could put and take values; set TLS, or else Insecure", address)
	}
	return nil
}

// identity returns what gives the certificate of each connection, or nil for no TLS.
func (c Config) identity(address string) (func() *pki.Identity, error) {
	if c.TLS == nil {
		return nil, nil
	}
	return (*pki.Handle)(c.TLS).Borrow(address)
}
