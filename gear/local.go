package gear

import (
	"context"
	"errors"
	"fmt"
	"net"

	"golang.org/x/sync/errgroup"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/topology/manager"
	"github.com/synod/synod/internal/topology/wiring"
	"github.com/synod/synod/topology"
)

// RunGraph runs a whole network in this process, on loopback: a manager, and a node for
// each of the graph's. It calls program for all nodes at once, and then waits as
// [Node.Wait] does, but returns the failures of every node. The first error from
// program ends the run. The nodes share cfg, which has no name, neighbours,
// address or TLS.
func RunGraph(ctx context.Context, g *topology.Graph, cfg Config, program func(*Node) error) error {
	plan, err := manager.PlanOf(g)
	if err != nil {
		return err
	}
	return runLocal(ctx, plan, g.Len(), cfg, program)
}

// RunTree is [RunGraph] for a tree of so many nodes, each with up to arity children.
// They are named "node0", which is the root, "node1" and so on.
func RunTree(ctx context.Context, nodes, arity int, cfg Config, program func(*Node) error) error {
	if nodes < 1 || nodes > wiring.MaxNodes || arity < 1 || arity >= maxNeighbours {
		return fmt.Errorf("a tree has 1 to %d nodes, and an arity of 1 to %d", wiring.MaxNodes, maxNeighbours-1)
	}
	return runLocal(ctx, wiring.Plan{Arity: arity}, nodes, cfg, program)
}

// A local is the nodes of a network in one process.
type local []*Node

func runLocal(ctx context.Context, plan wiring.Plan, size int, cfg Config, program func(*Node) error) (err error) {
	if cfg.Manager+cfg.Name+cfg.Listen+cfg.Advertise != "" || cfg.Neighbours != nil || cfg.Listener != nil || cfg.TLS != nil {
		return errors.New("the nodes of a network in one process get their names, neighbours and addresses from it, and use no TLS")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	// No node can be lost here, however long a debugger holds them up.
	server, err := manager.Serve(context.Background(), manager.ServerConfig{Plan: plan, Listener: listener, Silence: manager.MaxSilence})
	if err != nil {
		return err
	}
	cfg.Manager = server.Addr()
	l, trace := make(local, size), newTrace(cfg.Trace)
	defer func() { err = errors.Join(err, l.close(), server.Close(), finishTrace(trace)) }()
	err = l.start(ctx, plan.Arity, func(ctx context.Context, i int) (err error) {
		l[i], err = start(ctx, cfg.withDefaults(), trace)
		return err
	})
	if err != nil {
		return err
	}
	return l.run(ctx, program)
}

// start starts the nodes of a graph together, as each waits for the others. Those of a tree
// join in turn, and it returns once each knows all its children.
func (l local) start(ctx context.Context, arity int, startOne func(context.Context, int) error) error {
	if arity == 0 {
		return l.each(ctx, startOne)
	}
	for i := range l {
		err := startOne(ctx, i)
		if err == nil && i > 0 {
			child := wiring.Child((i - 1) % arity)
			err = l[(i-1)/arity].host.Await(ctx, func(core *dataflow.Node) bool { return core.Reached(child) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// each calls f for all nodes at once. The first error ends the context of the others.
func (l local) each(ctx context.Context, f func(context.Context, int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	for i := range l {
		calls.Go(func() error { return f(ctx, i) })
	}
	return calls.Wait()
}

func (l local) run(ctx context.Context, program func(*Node) error) error {
	err := l.each(ctx, func(ctx context.Context, i int) error {
		n := l[i]
		defer context.AfterFunc(ctx, func() { _ = n.Close() })() // which ends a put that waits
		if err := program(n); err != nil {
			return fmt.Errorf("%s: %w", n.Name(), errors.Join(err, ctx.Err()))
		}
		n.Seal()
		return nil
	})
	// The graph may be in several pieces, each with an end of its own.
	for _, n := range l {
		if err == nil {
			err = n.awaitEnd(ctx)
		}
	}
	return errors.Join(append(lists.Map(l, (*Node).failure), err)...)
}

func (l local) close() error {
	errs := make([]error, len(l))
	_ = l.each(context.Background(), func(_ context.Context, i int) error {
		if l[i] != nil {
			errs[i] = l[i].Close()
		}
		return nil
	})
	return errors.Join(errs...)
}
