package meshcmd

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/topologycmd"
	"github.com/synod/synod/internal/mesh/meshhost"
	"github.com/synod/synod/mesh"
	"github.com/synod/synod/topology"
)

const defaultMeshPort = 7400

// meshWiring is the flags that say where a node and its neighbours are.
type meshWiring struct {
	name, topology, listen string
	neighbours             []string
	port                   int
}

func (w *meshWiring) register(flags *pflag.FlagSet) {
	flags.StringVar(&w.name, "name", "", "what the node's neighbours call it")
	flags.StringVar(&w.topology, "topology", "", "a DOT or GML `file`, or a shape such as ring:4")
	flags.StringArrayVar(&w.neighbours, "neighbour", nil, "a neighbour, as `NAME=HOST:PORT` or NAME=serial:DEVICE; may be repeated")
	flags.StringVar(&w.listen, "listen", "", "the `IP:PORT` to listen on (default: the node's own addr)")
	flags.IntVar(&w.port, "port", defaultMeshPort, "if the topology has no addr, node i, from 0, is on port+i of 127.0.0.1")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.Replace(name, "neighbor", "neighbour", 1))
	})
}

// resolve returns where to listen, and the neighbours. Flags overrule the topology.
func (w *meshWiring) resolve(logger *slog.Logger) (listen string, neighbours []mesh.Neighbour, err error) {
	for _, text := range w.neighbours {
		name, addr, _ := strings.Cut(text, "=")
		if name == "" || addr == "" || strings.HasPrefix(name, "serial:") {
			return "", nil, command.Usagef("--neighbour %q is not of the form NAME=HOST:PORT or NAME=serial:DEVICE", text)
		}
		neighbours = append(neighbours, mesh.Neighbour{Name: name, Addr: addr})
	}
	listen = w.listen
	if w.topology != "" {
		if listen, neighbours, err = w.addTopology(neighbours, logger); err != nil {
			return "", nil, err
		}
	}
	needsPort := func(n mesh.Neighbour) bool { return !strings.HasPrefix(n.Addr, "serial:") }
	if listen == "" && slices.ContainsFunc(neighbours, needsPort) {
		return "", nil, command.Usagef("the neighbours need an address at which to reach %q; give --listen, or an addr in the topology", w.name)
	}
	return listen, neighbours, nil
}

func (w *meshWiring) addTopology(given []mesh.Neighbour, logger *slog.Logger) (listen string, all []mesh.Neighbour, err error) {
	g, err := topologycmd.Open(w.topology)
	if err != nil {
		return "", nil, err
	}
	self, ok := g.Index(w.name)
	if !ok {
		return "", nil, command.Usagef("%s has no node %q; its nodes are %s", w.topology, w.name, command.Counted(g.Names()))
	}
	if parts := len(g.Parts()); parts > 1 {
		logger.Warn("the topology is not connected, so each part has its own mean", "parts", parts)
	}
	addrs, err := w.addresses(g)
	if err != nil {
		return "", nil, err
	}
	all = given
	for _, node := range g.Neighbours(self) {
		switch name := g.Name(node); {
		case slices.ContainsFunc(given, func(n mesh.Neighbour) bool { return n.Name == name }):
		case addrs[node] == "":
			return "", nil, fmt.Errorf(`%s: node %q has no address; give it one, as in addr="HOST:PORT"`, w.topology, name)
		default:
			all = append(all, mesh.Neighbour{Name: name, Addr: addrs[node]})
		}
	}
	if w.listen != "" || addrs[self] == "" {
		return w.listen, all, nil
	}
	if listen, err = listenFor(addrs[self]); err != nil {
		return "", nil, fmt.Errorf("%s: node %q has the address %q, which %w", w.topology, w.name, addrs[self], err)
	}
	return listen, all, nil
}

// addresses has each node's addr attribute, or loopback ports if no node has one.
func (w *meshWiring) addresses(g *topology.Graph) ([]string, error) {
	addrs := make([]string, g.Len())
	for node := range addrs {
		addrs[node] = strings.TrimSpace(g.Attr(node, "addr"))
	}
	if slices.Max(addrs) != "" {
		return addrs, nil
	}
	if w.port < 1 || w.port > math.MaxUint16+1-len(addrs) {
		return nil, command.Usagef("--port must leave room for %d ports in a row, from 1 to 65535", len(addrs))
	}
	for node := range addrs {
		addrs[node] = net.JoinHostPort("127.0.0.1", strconv.Itoa(w.port+node))
	}
	return addrs, nil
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
