package meshcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/mesh/meshhost"
	"github.com/synod/synod/internal/mesh/meshio"
	"github.com/synod/synod/internal/mesh/mqtt"
	"github.com/synod/synod/internal/topology/manager"
	"github.com/synod/synod/mesh"
)

const (
	// linkPeriod is how often the links are looked at, for the log.
	linkPeriod = 250 * time.Millisecond
	// scrapeTimeout bounds each part of a request for the metrics.
	scrapeTimeout = 10 * time.Second
)

// A meshNode is a running node with its inputs and outputs.
type meshNode struct {
	*mesh.Node
	name   string
	method mesh.Method
	feed   *meshio.Feed
	logger *slog.Logger
	life   command.Lifetime
	place  *manager.Client // nil without a manager
}

// run returns nil after a signal. It waits for no goroutine that reads or prints,
// since nothing can interrupt one whose pipe has stalled.
func (f *meshFlags) run(cmd *cobra.Command) error {
	screen := newMeshScreen(cmd)
	defer screen.close()
	logger := slog.New(slog.NewTextHandler(screen, &slog.HandlerOptions{Level: f.logLevel}))
	broker, err := f.broker.config(f.insecure)
	if err != nil {
		return err
	}
	metrics, err := f.metricsAddress()
	if err != nil {
		return err
	}
	n, err := f.start(cmd.Context(), logger)
	if err != nil {
		return command.UnlessInterrupted(cmd.Context(), err)
	}
	defer n.Stop()
	defer leave(n.place, logger)
	if f.metrics != "" {
		server, err := n.serveMetrics(metrics)
		if err != nil {
			return err
		}
		defer server.Shutdown(n.life.Ctx)
	}
	if broker.Broker != nil {
		client, err := n.connect(broker)
		if err != nil {
			return err
		}
		defer client.Close()
	}
	if f.stdin {
		go n.read(cmd.InOrStdin())
	}
	go n.report(screen.show)
	go n.logLinks()
	err = n.life.Wait()
	n.logTotals()
	return err
}

func (f *meshFlags) start(ctx context.Context, logger *slog.Logger) (*meshNode, error) {
	cfg, err := f.config(logger)
	if err != nil {
		return nil, err
	}
	var place *manager.Client
	if f.joining.manager != "" {
		if place, err = f.join(ctx, &cfg); err != nil {
			return nil, err
		}
	}
	node, err := mesh.Start(cfg)
	if err != nil {
		leave(place, logger)
		return nil, f.explain(err)
	}
	logger.Info("started", "name", cfg.Name, "method", cfg.Method, "listen", node.Addr(), "neighbours", len(cfg.Neighbours))
	if len(cfg.Neighbours) == 0 && place == nil {
		logger.Warn("the node has no neighbours, so the mean is of its own readings alone")
	}
	n := &meshNode{
		Node: node, name: cfg.Name, method: cfg.Method, logger: logger, life: command.NewLifetime(ctx), place: place,
		feed: meshio.NewFeed(node, f.format, f.maxAge, logger),
	}
	if place != nil {
		go n.follow(place, cfg.Neighbours)
	}
	return n, nil
}

// explain puts a failure to start in terms of the command line.
func (f *meshFlags) explain(err error) error {
	switch {
	case errors.Is(err, mesh.ErrExposed) && f.isLock():
		return command.Usagef("%v; lock cannot use a key, so pass --insecure if the network is trusted", err)
	case errors.Is(err, mesh.ErrExposed):
		return command.Usagef("%v; give --key-file, or --insecure", err)
	case errors.Is(err, mesh.ErrConfig), errors.Is(err, mesh.ErrReading):
		return command.Usagef("%v", err)
	}
	return err
}

func (f *meshFlags) metricsAddress() (addr netip.AddrPort, err error) {
	if f.metrics == "" {
		return addr, nil
	}
	if addr, err = meshhost.ParseListen(f.metrics); err != nil {
		return addr, command.Usagef("--metrics %q %v", f.metrics, err)
	}
	if !addr.Addr().IsLoopback() && !f.insecure {
		return addr, command.Usagef("anyone who can reach %s could read the metrics, which no key protects; pass --insecure to allow that", f.metrics)
	}
	return addr, nil
}

func (n *meshNode) serveMetrics(addr netip.AddrPort) (*httpserve.Server, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	server := httpserve.New(meshio.Metrics(n, n.method, n.feed), httpserve.Config{
		Logger: n.logger, Rank: netserve.RankMonitor, Timeout: scrapeTimeout, MaxHeaderBytes: 16 << 10,
		Browsers: httpserve.Browsers{Hosts: []string{"*"}, Fixed: true}, // a node does not know the names that it is scraped by
	})
	go func() {
		if err := server.Serve(listener); err != nil {
			n.life.Fail(err)
		}
	}()
	n.logger.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return server, nil
}

func (n *meshNode) connect(cfg mqtt.Config) (*mqtt.Client, error) {
	cfg.Name, cfg.Logger = n.name, n.logger
	cfg.Receive = n.feed.TakeMessage
	client, err := mqtt.Connect(cfg)
	if err == nil && cfg.Publish != "" {
		go n.report(func(r meshResult) error {
			var line bytes.Buffer
			err := command.WriteJSON(&line, r)
			client.Post(bytes.TrimSpace(line.Bytes()))
			return err
		})
	}
	return client, err
}

func (n *meshNode) read(stdin io.Reader) {
	if err := n.feed.TakeLines(stdin); err != nil {
		n.life.Fail(fmt.Errorf("cannot read standard input: %w", err))
		return
	}
	n.logger.Info("standard input has ended; the node runs on, and its last readings count until --max-age")
}

// report gives an output each new result. Every output has its own call, so one
// that is slow skips results and delays no other.
func (n *meshNode) report(output func(meshResult) error) {
	first := true
	for estimate := range n.Watch(n.life.Ctx) {
		if first && !estimate.Settled && len(estimate.Quantities) == 0 {
			continue // the node has yet to learn anything
		}
		first = false
		if err := output(newMeshResult(n.name, n.method, estimate, time.Now())); err != nil {
			n.life.Fail(fmt.Errorf("cannot write the result: %w", err))
			return
		}
	}
}

func (n *meshNode) logLinks() {
	logged := map[string]mesh.LinkState{}
	for tick := time.Tick(linkPeriod); n.life.Ctx.Err() == nil; <-tick {
		for _, l := range n.Status().Links {
			if l.State != logged[l.Neighbour.Name] {
				logged[l.Neighbour.Name] = l.State
				n.logLink(l)
			}
		}
	}
}

func (n *meshNode) logLink(l mesh.Link) {
	logger := n.logger.With("neighbour", l.Neighbour.Name, "address", l.Neighbour.Addr)
	switch l.State {
	case mesh.Opening:
	case mesh.Up:
		logger.Info("a link is up")
	case mesh.OneWay:
		logger.Warn("a link works one way: the neighbour does not hear this node; check its address and its firewall")
	case mesh.Down:
		logger.Warn("a link is down")
	}
}

func (n *meshNode) logTotals() {
	s := n.Status()
	taken, skipped := n.feed.Counts()
	n.logger.Info("stopping", "inputs_taken", taken, "inputs_skipped", skipped,
		"sent", s.Sent, "received", s.Received, "dropped", s.Malformed+s.Forged+s.Replayed+s.Strangers)
}
