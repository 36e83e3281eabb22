package ledgercmd

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/ledger"
)

// A ledgerNode is a node and the server that clients talk to.
type ledgerNode struct {
	name    string
	node    *ledger.Node
	server  *httpserve.Server
	serving sync.WaitGroup
}

// startNode takes over the listeners, even if it fails. It calls fail if the node
// later ends by itself.
func (f *ledgerFlags) startNode(member synod.Config, clients []net.Listener, fail func(error)) (*ledgerNode, error) {
	api := httpserve.Config{Logger: member.Logger}
	cfg, err := f.configure(member)
	if err := cmp.Or(err, f.member.Web.Apply(&api.Browsers)); err != nil {
		netflags.CloseAll(slices.Concat(clients, member.Listeners))
		return nil, err
	}
	n := &ledgerNode{name: cfg.Name}
	if n.node, err = ledger.Start(cfg); err != nil {
		netflags.CloseAll(clients)
		return nil, err
	}
	api.Browsers.Advertised = func() []string { return cfg.ClientAddrs }
	n.server = httpserve.New(ledgerapi.Routes(n.node), api)
	for _, listener := range clients {
		n.serving.Go(func() {
			if err := n.server.Serve(listener); err != nil {
				fail(fmt.Errorf("node %q stopped serving on %s: %w", n.name, listener.Addr(), err))
			}
		})
	}
	n.serving.Go(func() {
		<-n.node.Done()
		if err := n.failure(n.node.Err()); err != nil {
			fail(err)
		}
	})
	return n, nil
}

func (n *ledgerNode) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("node %q stopped: %w", n.name, err)
}

// stopLedger keeps every node up until all have drained, as the last requests need the others.
func stopLedger(nodes ...*ledgerNode) error {
	together := func(timeout time.Duration, step func(context.Context, int)) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		var all sync.WaitGroup
		for i := range nodes {
			all.Go(func() { step(ctx, i) })
		}
		all.Wait()
	}
	errs := make([]error, len(nodes))
	together(launch.DrainTimeout, func(ctx context.Context, i int) { nodes[i].server.Shutdown(ctx) })
	together(launch.TransferTimeout, func(ctx context.Context, i int) {
		errs[i] = nodes[i].failure(nodes[i].node.Shutdown(ctx))
		nodes[i].serving.Wait()
	})
	return cmp.Or(errs...)
}
