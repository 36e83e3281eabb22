package daemon

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/mesh/meshhost"
	"github.com/synod/synod/mesh"
	"github.com/synod/synod/topology"
)

// Addresses returns each node's addr attribute, or if no node has one, loopback ports from
// the given one on. Its error completes a sentence about that port.
func Addresses(g *topology.Graph, port int) ([]string, error) {
	addrs := make([]string, g.Len())
	for node := range addrs {
		addrs[node] = strings.TrimSpace(g.Attr(node, "addr"))
	}
	if slices.Max(addrs) != "" {
		return addrs, nil
	}
	if port < 1 || port > math.MaxUint16+1-len(addrs) {
		return nil, fmt.Errorf("must leave room for %d ports in a row, from 1 to 65535", len(addrs))
	}
	for node := range addrs {
		addrs[node] = net.JoinHostPort("127.0.0.1", strconv.Itoa(port+node))
	}
	return addrs, nil
}

// Wire adds to cfg the neighbours that a node has in a topology, and where it listens.
// What cfg has already overrules the topology.
func Wire(cfg *mesh.Config, g *topology.Graph, self int, addrs []string) (err error) {
	given := cfg.Neighbours
	for _, node := range g.Neighbours(self) {
		switch name := g.Name(node); {
		case slices.ContainsFunc(given, func(n mesh.Neighbour) bool { return n.Name == name }):
		case addrs[node] == "":
			return fmt.Errorf(`node %q has no address; give it one, as in addr="HOST:PORT"`, name)
		default:
			cfg.Neighbours = append(cfg.Neighbours, mesh.Neighbour{Name: name, Addr: addrs[node]})
		}
	}
	if cfg.Listen == "" && addrs[self] != "" {
		if cfg.Listen, err = listenFor(addrs[self]); err != nil {
			return fmt.Errorf("node %q has the address %q, which %w", g.Name(self), addrs[self], err)
		}
	}
	return nil
}

// listenFor returns where a node listens to be found at addr. A host's name may
// stand for any of its interfaces, and a serial line needs none.
func listenFor(addr string) (string, error) {
	endpoint, err := meshhost.ParseAddress(process.Address(addr))
	if err != nil || endpoint.Device != "" {
		return "", err
	}
	if _, err := netip.ParseAddr(endpoint.Host); err != nil && endpoint.Host != "localhost" {
		return fmt.Sprint(":", endpoint.Port), nil
	}
	return addr, nil
}
