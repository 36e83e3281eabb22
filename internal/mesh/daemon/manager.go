package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/synod/synod/internal/topology/manager"
	"github.com/synod/synod/internal/topology/wiring"
	"github.com/synod/synod/mesh"
)

// leaveTimeout is how long a node that is stopping tries to tell the manager.
const leaveTimeout = 2 * time.Second

// join fills in cfg from the manager, once that gives the word to start.
func join(ctx context.Context, request manager.Config, cfg *mesh.Config) (*manager.Client, error) {
	// A stand-in finds what is wrong with the settings before the node takes a place, and
	// holds the port until the node has a name.
	unnamed := *cfg
	unnamed.Name, unnamed.Logger = cmp.Or(cfg.Name, "unnamed"), nil
	standIn, err := mesh.Start(unnamed)
	if err != nil {
		return nil, err
	}
	defer standIn.Stop()
	request.Addr, request.Name, request.Logger = cmp.Or(request.Addr, standIn.Addr()), cfg.Name, cfg.Logger
	client, err := manager.Join(ctx, request)
	if err != nil {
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
	cfg.Name, cfg.Listen, cfg.Neighbours = v.Name, standIn.Addr(), neighboursOf(v)
	return client, nil
}

// neighboursOf ignores labels and directions, as both ends of a mesh's link list each other.
func neighboursOf(v wiring.View) (all []mesh.Neighbour) {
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
func (d *daemon) follow(client *manager.Client, present []mesh.Neighbour) {
	_, err := client.Await(d.ctx, func(v wiring.View) bool {
		next := neighboursOf(v)
		if slices.Equal(next, present) {
			return false
		}
		if err := d.SetNeighbours(next...); err != nil {
			d.logger.Warn("cannot use the manager's new neighbours; keeping the old", "cause", err)
		} else {
			present = next
			d.logger.Info("the neighbours have changed", "neighbours", len(next))
		}
		return false
	})
	d.fail(err)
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
