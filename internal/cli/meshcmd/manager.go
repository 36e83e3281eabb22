package meshcmd

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/topologycmd"
	"github.com/synod/synod/internal/topology/manager"
	"github.com/synod/synod/internal/topology/wiring"
	"github.com/synod/synod/mesh"
)

// leaveTimeout is how long a node that is stopping tries to tell the manager.
const leaveTimeout = 2 * time.Second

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

// join fills in cfg from the manager, once that gives the word to start.
func (f *meshFlags) join(ctx context.Context, cfg *mesh.Config) (*manager.Client, error) {
	j := f.joining
	identity, err := topologycmd.ManagerTLS(j.certsDir, cmp.Or(j.certName, cfg.Name), "", cfg.Logger)
	if err != nil {
		return nil, err
	}
	// A stand-in finds what is wrong with the settings before the node takes a place, and
	// holds the port until the node has a name.
	unnamed := *cfg
	unnamed.Name, unnamed.Logger = cmp.Or(cfg.Name, "unnamed"), nil
	standIn, err := mesh.Start(unnamed)
	if err != nil {
		return nil, f.explain(err)
	}
	defer standIn.Stop()
	client, err := manager.Join(ctx, manager.Config{
		Manager: j.manager, Addr: cmp.Or(j.advertise, standIn.Addr()), Token: j.token, Name: cfg.Name,
		TLS: identity, Insecure: f.insecure, Logger: cfg.Logger,
	})
	if errors.Is(err, manager.ErrExposed) {
		return nil, command.Usagef("%v; give --certs-dir, or --insecure", err)
	} else if err != nil {
		return nil, err
	}
	v, err := client.Await(ctx, func(v wiring.View) bool {
		if !v.Started {
			cfg.Logger.Info("waiting for the rest of the topology", "name", v.Name, "missing", v.Missing)
		}
		return v.Started
	})
	if err != nil {
		leave(client, cfg.Logger)
		return nil, err
	}
	cfg.Name, cfg.Listen, cfg.Neighbours = v.Name, standIn.Addr(), meshNeighbours(v)
	return client, nil
}

// meshNeighbours ignores labels and directions, as both ends of a mesh's link list each other.
func meshNeighbours(v wiring.View) (all []mesh.Neighbour) {
	peers := slices.Clone(v.Inbound)
	for _, n := range v.Neighbours {
		peers = append(peers, n.Peer)
	}
	for _, p := range peers {
		if n := mesh.Neighbour(p); n.Addr != "" && n.Name != v.Name && !slices.Contains(all, n) {
			all = append(all, n)
		}
	}
	return all
}

// follow keeps the neighbours as the manager has them, and ends the node if it loses its place.
func (n *meshNode) follow(client *manager.Client, present []mesh.Neighbour) {
	_, err := client.Await(n.life.Ctx, func(v wiring.View) bool {
		next := meshNeighbours(v)
		if slices.Equal(next, present) {
			return false
		}
		if err := n.SetNeighbours(next...); err != nil {
			n.logger.Warn("cannot use the manager's new neighbours; keeping the old", "cause", err)
		} else {
			present = next
			n.logger.Info("the neighbours have changed", "neighbours", len(next))
		}
		return false
	})
	n.life.Fail(err)
}

// leave does nothing if client is nil.
func leave(client *manager.Client, logger *slog.Logger) {
	if client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := client.Leave(ctx); err != nil {
		logger.Warn("the manager will have to notice the silence", "cause", err)
	}
}
