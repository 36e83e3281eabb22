package meshcmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/topologycmd"
	"github.com/synod/synod/internal/mesh/daemon"
	"github.com/synod/synod/mesh"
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

// resolve fills in where to listen, and the neighbours. Flags overrule the topology.
func (w *meshWiring) resolve(cfg *mesh.Config) error {
	for _, text := range w.neighbours {
		name, addr, _ := strings.Cut(text, "=")
		if name == "" || addr == "" || strings.HasPrefix(name, "serial:") {
			return command.Usagef("--neighbour %q is not of the form NAME=HOST:PORT or NAME=serial:DEVICE", text)
		}
		cfg.Neighbours = append(cfg.Neighbours, mesh.Neighbour{Name: name, Addr: addr})
	}
	cfg.Listen = w.listen
	if w.topology != "" {
		if err := w.addTopology(cfg); err != nil {
			return err
		}
	}
	needsPort := func(n mesh.Neighbour) bool { return !strings.HasPrefix(n.Addr, "serial:") }
	if cfg.Listen == "" && slices.ContainsFunc(cfg.Neighbours, needsPort) {
		return command.Usagef("the neighbours need an address at which to reach %q; give --listen, or an addr in the topology", w.name)
	}
	return nil
}

func (w *meshWiring) addTopology(cfg *mesh.Config) error {
	g, err := topologycmd.Open(w.topology)
	if err != nil {
		return err
	}
	self, ok := g.Index(w.name)
	if !ok {
		return command.Usagef("%s has no node %q; its nodes are %s", w.topology, w.name, command.Counted(g.Names()))
	}
	if parts := len(g.Parts()); parts > 1 {
		cfg.Logger.Warn("the topology is not connected, so each part has its own mean", "parts", parts)
	}
	addrs, err := daemon.Addresses(g, w.port)
	if err != nil {
		return command.Usagef("--port %v", err)
	}
	if err := daemon.Wire(cfg, g, self, addrs); err != nil {
		return fmt.Errorf("%s: %w", w.topology, err)
	}
	return nil
}

// joinFlags are for a mesh node that takes its name and neighbours from a topology manager.
type joinFlags struct {
	manager, advertise, token string
	certsDir, certName        string
}

func (j *joinFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&j.manager, "manager", "", "take the name and neighbours from the topology manager at `HOST:PORT`")
	flags.StringVar(&j.advertise, "advertise", "", "the `HOST:PORT` that the manager gives the neighbours (default: that of --listen)")
	flags.StringVar(&j.token, "token", "", "what the manager knows this node by, across restarts (default: its address)")
	flags.StringVar(&j.certsDir, "certs-dir", "", "reach the manager by TLS, with ca.crt, NAME.crt and NAME.key from this `directory`")
	flags.StringVar(&j.certName, "cert-name", "", "the `NAME` of this node's certificate (default: --name)")
}

func (f *meshFlags) checkJoining(cmd *cobra.Command) error {
	given, j := cmd.Flags().Changed, f.joining
	switch {
	case j.manager == "" && j != joinFlags{}:
		return command.Usagef("--advertise, --token, --certs-dir and --cert-name are for --manager")
	case j.manager == "" && f.wiring.name == "":
		return command.Usagef("--name must say which node this is")
	case j.manager == "":
	case given("topology") || given("neighbour") || given("port"):
		return command.Usagef("--manager gives the neighbours, so leave out --topology, --neighbour and --port")
	case f.isLock():
		return command.Usagef("lock cannot change its neighbours, so it cannot use --manager")
	case j.certsDir == "" && j.certName != "":
		return command.Usagef("--cert-name is for --certs-dir")
	case j.certsDir != "" && j.certName == "" && f.wiring.name == "":
		return command.Usagef("--certs-dir needs --cert-name or --name, to say which certificate is this node's")
	}
	return nil
}
