package gear

import (
	"context"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/topology/wiring"
)

// wireOf links the node to the tails of its edges too. They need its answers, and
// markers have to travel both ways.
func (n *Node) wireOf(v wiring.View) dataflow.Wire {
	w, peers := dataflow.Wire{Labels: map[string]string{}}, slices.Clone(v.Inbound)
	for _, neighbour := range v.Neighbours {
		w.Labels[neighbour.Label], peers = neighbour.Name, append(peers, neighbour.Peer)
	}
	names := map[string]bool{}
	for _, peer := range peers {
		names[peer.Name] = true
		if err := n.cfg.checkAddress(peer.Addr); err != nil && peer.Addr != "" {
			n.cfg.Logger.Error("a neighbour will not be dialled", "neighbour", peer.Name, "cause", err)
			peer.Addr = ""
		}
		w.Peers = append(w.Peers, dataflow.Peer{Name: peer.Name, Addr: process.Address(peer.Addr)})
	}
	if len(names) > maxNeighbours {
		n.cfg.Logger.Error("the node has too many links, and some may be refused", "links", len(names), "limit", maxNeighbours)
	}
	return w
}

func (n *Node) awaitStart(ctx context.Context) error {
	if n.client == nil {
		return nil
	}
	view, err := n.client.Await(ctx, func(v wiring.View) bool { return v.Started })
	if err != nil {
		return fmt.Errorf("the topology still lacks %d of its nodes: %w", view.Missing, err)
	}
	changed := n.rewire()
	n.following.Go(func() { n.follow(changed) })
	if view.Arity == 0 {
		return nil
	}
	err = n.host.Await(ctx, func(core *dataflow.Node) bool { return core.CheckLabel(Parent) != nil || core.Reached(Parent) })
	if err != nil {
		return fmt.Errorf("%s has not reached its parent: %w", n.cfg.Name, err)
	}
	return nil
}

func (n *Node) rewire() (changed <-chan struct{}) {
	view, changed := n.client.View()
	n.host.Handle(n.wireOf(view))
	return changed
}

// follow rewires the node until it closes. One that loses its place stops, as the
// others now take another node for it.
func (n *Node) follow(changed <-chan struct{}) {
	for {
		select {
		case <-n.host.Closing().Done():
			return
		case <-changed:
		}
		if err := n.client.Err(); err != nil {
			if n.host.Closing().Err() == nil {
				n.cfg.Logger.Error("the node is closing", "cause", err)
				n.fail(err)
				go func() { _ = n.Close() }() // which keeps its error for the program's own call
			}
			return
		}
		changed = n.rewire()
	}
}
