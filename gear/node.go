package gear

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/gear/gearhost"
	"github.com/synod/synod/internal/topology/manager"
	"github.com/synod/synod/internal/topology/wiring"
)

// Parent is the name by which a node of a tree knows its parent. The root has none.
// Its children are "child0", "child1" and so on.
const Parent = wiring.Parent

// Errors, for [errors.Is].
var (
	// ErrClosed is that of a call on a node that is closed.
	ErrClosed = gearhost.ErrClosed
	// ErrSealed is that of a put or setup from outside the gears after [Node.Seal].
	ErrSealed = dataflow.ErrSealed
	// ErrDeadlock means that gears wait, and none will ever run.
	ErrDeadlock = errors.New("the network is deadlocked")
	// ErrLeftover means that the network has terminated, with values that no gear
	// took. A value that a gear has peeked at does not count.
	ErrLeftover = errors.New("the network has terminated with values left over")
)

const (
	linger      = 5 * time.Second // of Close
	leaveWithin = time.Second     // after which the manager is left to notice
	maxFailures = 16              // that Wait returns
)

// A Node holds queues and runs gears. Its methods may be called from any goroutine.
type Node struct {
	cfg       Config
	host      *gearhost.Host
	client    *manager.Client // nil if it is wired by hand
	following sync.WaitGroup
	trace     *causal.Writer
	ownsTrace atomic.Bool // it shares it with no other node
	close     func() error

	variables variables

	mu       sync.Mutex
	failures []error
}

// Start runs a node. With a Manager it returns when the program may begin: in a
// static topology once all nodes have joined, and in a tree once this one has reached
// its parent. From then on ctx plays no part.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	trace := newTrace(cfg.Trace)
	n, err := start(ctx, cfg.withDefaults(), trace)
	if err != nil {
		return nil, fmt.Errorf("cannot start a gear node: %w", err)
	}
	n.ownsTrace.Store(true)
	return n, nil
}

func start(ctx context.Context, cfg Config, trace *causal.Writer) (_ *Node, err error) {
	if err = cfg.check(); err == nil && cfg.Listener == nil {
		cfg.Listener, err = new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	}
	n := &Node{cfg: cfg, trace: trace}
	n.variables.freed.L = &n.variables.mu
	if err == nil {
		err = n.launch(ctx)
	}
	if err != nil {
		if cfg.Listener != nil {
			_ = cfg.Listener.Close() // the first error is the one to report
		}
		return nil, err
	}
	if err := n.awaitStart(ctx); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) launch(ctx context.Context) error {
	cfg := &n.cfg
	cfg.Advertise = cmp.Or(cfg.Advertise, cfg.Listener.Addr().String())
	identity, err := cfg.identity(cfg.Advertise)
	if err != nil {
		return err
	}
	view := wiring.View{Name: cfg.Name} // hand wiring takes the form of a manager's
	for name, address := range cfg.Neighbours {
		view.Neighbours = append(view.Neighbours, wiring.Neighbour{Label: name, Peer: wiring.Peer{Name: name, Addr: address}})
	}
	if cfg.Manager != "" {
		n.client, err = manager.Join(ctx, manager.Config{
			Manager: cfg.Manager, Addr: cfg.Advertise, Name: cfg.Name, TLS: identity, Insecure: cfg.Insecure, Logger: cfg.Logger,
		})
		if err != nil {
			return err
		}
		view, _ = n.client.View()
	}
	cfg.Name, cfg.Logger = view.Name, cfg.Logger.With("node", view.Name)
	core := dataflow.Config{
		Name: cfg.Name, Incarnation: uint64(max(time.Now().UnixNano(), 1)), Codec: codec, Trace: n.trace != nil,
		Workers: cfg.Workers, QueueLimit: cfg.QueueLimit, WarnAfter: cfg.Patience,
	}
	n.close = sync.OnceValue(n.shutDown)
	n.host = gearhost.Start(gearhost.Config{
		Node: core, Wire: n.wireOf(view), Listener: cfg.Listener, Address: cfg.Advertise,
		TLS: identity, Confined: cfg.exposure().Confines(), Logger: cfg.Logger, Work: n.work, Observe: n.observe,
	})
	return nil
}

func (n *Node) observe(output any) {
	switch o := output.(type) {
	case dataflow.Traced:
		n.trace.Write(causal.OfGear(time.Now().UnixNano(), n.cfg.Name, o))
	case dataflow.Failure:
		n.cfg.Logger.Error("a gear has failed", "gear", o.Gear, "cause", o.Err)
		n.fail(fmt.Errorf("gear %q at %s: %w", o.Gear, n.cfg.Name, o.Err))
	}
}

func (n *Node) fail(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.failures) < maxFailures {
		n.failures = append(n.failures, err)
	}
}

func (n *Node) failure() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return errors.Join(n.failures...)
}

// Name returns the node's name.
func (n *Node) Name() string { return n.cfg.Name }

// Addr returns the host:port at which it is reached.
func (n *Node) Addr() string { return n.cfg.Advertise }

// Neighbours returns the names by which the node now knows others, sorted.
func (n *Node) Neighbours() (names []string) {
	n.host.Look(func(core *dataflow.Node) { names = core.Neighbours() })
	return names
}

// Seal declares that from now on only the node's gears will put values and set up
// gears. Once every node is sealed, a snapshot can tell that the network has ended.
func (n *Node) Seal() { n.host.Handle(dataflow.Seal{}) }

// Wait seals the node, and returns when no gear of the network will ever run again.
// The error joins the first failures of this node's gears with [ErrDeadlock] or
// [ErrLeftover], which come with an account of who waits and what is left. So does
// ctx's error. While a node cannot be reached, Wait logs that and goes on waiting.
func (n *Node) Wait(ctx context.Context) error {
	err := n.awaitEnd(ctx)
	return errors.Join(n.failure(), err)
}

func (n *Node) awaitEnd(ctx context.Context) error {
	n.Seal()
	switch outcome, last, err := n.host.Outcome(ctx); {
	case err != nil && last != nil:
		return fmt.Errorf("%w; the network was last seen %s", err, &Snapshot{last})
	case err != nil:
		return err
	case outcome.Verdict == dataflow.Deadlocked:
		return fmt.Errorf("%w:\n%s", ErrDeadlock, outcome.Explanation)
	case outcome.Leftovers:
		return fmt.Errorf("%w:\n%s", ErrLeftover, outcome.Explanation)
	}
	return nil
}

// Close stops the node and gives up its place. It waits up to 5 s for the gears that
// have their inputs to run, and for the neighbours to confirm its puts, and returns an
// error if they have not. The node's queues and waiting gears are dropped, and it logs any
// values that [Node.Wait] has not reported.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	lingering, cancel := context.WithTimeout(context.Background(), linger)
	defer cancel()
	err := n.host.Close(lingering)
	if n.client != nil {
		leaving, cancel := context.WithTimeout(context.Background(), leaveWithin)
		defer cancel()
		if err := n.client.Leave(leaving); err != nil {
			n.cfg.Logger.Info("the node keeps its place until it lapses", "cause", err)
		}
	}
	n.following.Wait()
	if n.ownsTrace.Load() {
		err = errors.Join(err, finishTrace(n.trace))
	}
	return err
}

func finishTrace(trace *causal.Writer) error {
	if trace == nil {
		return nil
	}
	trace.Finish()
	return trace.Err()
}

func newTrace(to io.Writer) *causal.Writer {
	if to == nil {
		return nil
	}
	return causal.NewWriter(to, causal.NewHeader("gear", ""))
}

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
