package mesh

import (
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/averaging/flow"
	"github.com/synod/synod/internal/mesh/averaging/tree"
	"github.com/synod/synod/internal/mesh/meshhost"
)

// A Node is one running member of a network. Its methods may be called from any goroutine.
type Node struct {
	name    string
	method  Method
	listen  netip.AddrPort // as asked for
	addr    string         // as bound
	process process.Process
	runner  *meshhost.Runner
	latest  atomic.Pointer[edition]

	changing sync.Mutex
	held     []averaging.Reading // as the process has them
}

// Start runs a node until [Node.Stop]. It does not wait for the neighbours.
func Start(cfg Config) (*Node, error) {
	listen, err := cfg.listenAddress()
	if err != nil {
		return nil, err
	}
	n := &Node{name: cfg.Name, method: cfg.Method, listen: listen}
	var network meshhost.Network
	switch cfg.Method {
	case Tree, "":
		network, err = n.prepareUDP(cfg, tree.New)
	case Flow:
		network, err = n.prepareUDP(cfg, flow.New)
	case Lock:
		network, err = n.prepareLock(cfg)
	default:
		err = failf(ErrConfig, "there is no method %q; choose tree, flow or lock", cfg.Method)
	}
	if err != nil {
		return nil, err
	}
	n.runner = meshhost.Start(meshhost.Config{
		Process: n.process, Network: network, Neighbours: addressesOf(cfg.Neighbours),
		Logger: cfg.Logger, Output: n.take,
	})
	return n, nil
}

// Addr returns the IP:PORT that the node listens on, or "" if it has only serial lines.
func (n *Node) Addr() string { return n.addr }

// SetNeighbours replaces the node's neighbours. Links to those that stay are undisturbed.
func (n *Node) SetNeighbours(neighbours ...Neighbour) error {
	if n.method == Lock {
		return ErrFixed
	}
	checked, err := n.udpNeighbours(neighbours)
	if err != nil {
		return err
	}
	if n.runner.Rewire(addressesOf(neighbours), averaging.SetNeighbours{Neighbours: checked}) != nil {
		return ErrStopped
	}
	return nil
}

// Stop ends the node, and returns once its port is free. It may be called again.
// The neighbours are not told: they notice the silence, as they would a crash.
func (n *Node) Stop() {
	n.runner.Stop()
	<-n.runner.Done()
}

func (n *Node) submit(event process.Event) error {
	if n.method == Lock {
		return ErrFixed
	}
	if n.runner.Submit(event) != nil {
		return ErrStopped
	}
	return nil
}
