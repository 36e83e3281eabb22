package daemon

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/host/netserve"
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

// Config describes a node, with its inputs and outputs. Node.Logger and Show are required.
type Config struct {
	Node mesh.Config
	// Manager, if it names one, gives the node its name and its neighbours.
	Manager manager.Config

	// Format and MaxAge are those of the node's [meshio.Feed].
	Format meshio.Format
	MaxAge time.Duration
	// Stdin, unless nil, has a reading on each line.
	Stdin io.Reader
	// Broker is used if it names one.
	Broker mqtt.Config
	// Metrics, unless nil, is where to serve them.
	Metrics *net.TCPAddr

	// Show is given each new estimate, and Encode makes the broker's message of one.
	Show   func(node string, e mesh.Estimate) error
	Encode func(node string, e mesh.Estimate) ([]byte, error)
}

// A daemon is a running node with its inputs and outputs.
type daemon struct {
	*mesh.Node
	name   string
	feed   *meshio.Feed
	logger *slog.Logger
	ctx    context.Context
	fail   context.CancelCauseFunc
}

// Run runs a node until it fails or ctx ends, and returns the cause. It waits for no
// goroutine that reads or prints, since nothing can interrupt one whose pipe has stalled.
func Run(ctx context.Context, cfg Config) (err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	logger := cfg.Node.Logger
	var place *manager.Client
	if cfg.Manager.Manager != "" {
		if place, err = join(ctx, cfg.Manager, &cfg.Node); err != nil {
			return err
		}
	}
	node, err := mesh.Start(cfg.Node)
	if err != nil {
		leave(place, logger)
		return err
	}
	defer node.Stop()
	defer leave(place, logger)
	logger.Info("started", "name", cfg.Node.Name, "method", cfg.Node.Method, "listen", node.Addr(), "neighbours", len(cfg.Node.Neighbours))
	d := &daemon{Node: node, name: cfg.Node.Name, feed: meshio.NewFeed(node, cfg.Format, cfg.MaxAge, logger), logger: logger, ctx: ctx, fail: fail}
	if place != nil {
		go d.follow(place, cfg.Node.Neighbours)
	} else if len(cfg.Node.Neighbours) == 0 {
		logger.Warn("the node has no neighbours, so the mean is of its own readings alone")
	}
	return d.serve(cfg)
}

func (d *daemon) serve(cfg Config) error {
	if cfg.Metrics != nil {
		server, err := d.serveMetrics(cfg.Metrics, cfg.Node.Method)
		if err != nil {
			return err
		}
		defer server.Shutdown(d.ctx)
	}
	if broker := cfg.Broker; broker.Broker != nil {
		broker.Name, broker.Logger, broker.Receive = d.name, d.logger, d.feed.TakeMessage
		client, err := mqtt.Connect(broker)
		if err != nil {
			return err
		}
		defer client.Close()
		if broker.Publish != "" {
			go d.report(func(node string, e mesh.Estimate) error {
				message, err := cfg.Encode(node, e)
				if err == nil {
					client.Post(message)
				}
				return err
			})
		}
	}
	if cfg.Stdin != nil {
		go d.read(cfg.Stdin)
	}
	go d.report(cfg.Show)
	go d.logLinks()
	<-d.ctx.Done()
	d.logTotals()
	return context.Cause(d.ctx)
}

func (d *daemon) serveMetrics(addr *net.TCPAddr, method mesh.Method) (*httpserve.Server, error) {
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	server := httpserve.New(meshio.Metrics(d, method, d.feed), httpserve.Config{
		Logger: d.logger, Rank: netserve.RankMonitor, Timeout: scrapeTimeout, MaxHeaderBytes: 16 << 10,
		Browsers: httpserve.Browsers{Hosts: []string{"*"}, Fixed: true}, // a node does not know the names that it is scraped by
	})
	go func() {
		if err := server.Serve(listener); err != nil {
			d.fail(err)
		}
	}()
	d.logger.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return server, nil
}

func (d *daemon) read(stdin io.Reader) {
	if err := d.feed.TakeLines(stdin); err != nil {
		d.fail(fmt.Errorf("cannot read standard input: %w", err))
		return
	}
	d.logger.Info("standard input has ended; the node runs on, and its last readings count until --max-age")
}

// report gives an output each new result. Every output has its own call, so one
// that is slow skips results and delays no other.
func (d *daemon) report(output func(node string, e mesh.Estimate) error) {
	first := true
	for estimate := range d.Watch(d.ctx) {
		if first && !estimate.Settled && len(estimate.Quantities) == 0 {
			continue // the node has yet to learn anything
		}
		first = false
		if err := output(d.name, estimate); err != nil {
			d.fail(fmt.Errorf("cannot write the result: %w", err))
			return
		}
	}
}

func (d *daemon) logLinks() {
	logged := map[string]mesh.LinkState{}
	for tick := time.Tick(linkPeriod); d.ctx.Err() == nil; <-tick {
		for _, l := range d.Status().Links {
			if l.State != logged[l.Neighbour.Name] {
				logged[l.Neighbour.Name] = l.State
				d.logLink(l)
			}
		}
	}
}

func (d *daemon) logLink(l mesh.Link) {
	logger := d.logger.With("neighbour", l.Neighbour.Name, "address", l.Neighbour.Addr)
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

func (d *daemon) logTotals() {
	s := d.Status()
	taken, skipped := d.feed.Counts()
	d.logger.Info("stopping", "inputs_taken", taken, "inputs_skipped", skipped,
		"sent", s.Sent, "received", s.Received, "dropped", s.Malformed+s.Forged+s.Replayed+s.Strangers)
}
