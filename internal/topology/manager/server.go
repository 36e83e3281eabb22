package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/topology/wiring"
)

// The range of ServerConfig.Silence, and its default.
const (
	MinSilence     = 100 * time.Millisecond
	MaxSilence     = time.Hour
	DefaultSilence = 10 * time.Second
)

// maxConnections leaves room for every node to reconnect at once.
const maxConnections = 3 * wiring.MaxNodes

var discard = slog.New(slog.DiscardHandler)

// ErrExposed is the refusal to go beyond loopback with neither TLS nor Insecure.
var ErrExposed = errors.New("without TLS, anyone on the network could rewire the nodes")

// ServerConfig describes a manager. Plan and Listener are required.
type ServerConfig struct {
	Plan wiring.Plan
	// Dir is the data directory. With none, the assignments end with the server.
	Dir string
	// Listener is closed when the server stops, or fails to start.
	Listener net.Listener
	// TLS, if set, gives the certificate for each connection. Nodes then need one of its CA.
	TLS func() *pki.Identity
	// Insecure allows a Listener beyond loopback without TLS.
	Insecure bool
	// Silence is how long a node may go unheard before it lapses.
	Silence time.Duration
	// Logger may be nil.
	Logger *slog.Logger
}

func (c ServerConfig) check() error {
	switch {
	case !(host.Exposure{Authenticated: c.TLS != nil, Insecure: c.Insecure}).AllowsListener(c.Listener):
		return fmt.Errorf("%s is beyond loopback, and %w", c.Listener.Addr(), ErrExposed)
	case c.Silence < MinSilence || c.Silence > MaxSilence:
		return fmt.Errorf("the silence allowed to a node is %v; it must be from %v to %v", c.Silence, MinSilence, MaxSilence)
	}
	return c.Plan.Check()
}

// A Server is a running manager.
type Server struct {
	cfg      ServerConfig
	tracker  *tracker
	refusals *netserve.Refusals
	stop     context.CancelFunc
	working  sync.WaitGroup
	done     chan struct{}
	err      error // set before done is closed
}

// Serve starts a manager, which runs until ctx ends or it is closed. If the directory has
// assignments under another plan, the error matches [wiring.ErrChanged].
func Serve(ctx context.Context, cfg ServerConfig) (_ *Server, err error) {
	defer func() {
		if err != nil {
			_ = cfg.Listener.Close() // the first error is the one to report
		}
	}()
	cfg.Silence, cfg.Logger = cmp.Or(cfg.Silence, DefaultSilence), cmp.Or(cfg.Logger, discard)
	if err := cfg.check(); err != nil {
		return nil, err
	}
	store, err := openStore(ctx, cfg.Dir, cfg.Plan)
	if err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, tracker: newTracker(store, cfg.Logger), refusals: netserve.NewRefusals(cfg.Logger, "node"), done: make(chan struct{})}
	ctx, s.stop = context.WithCancel(ctx)
	s.working.Go(func() { s.accept(ctx) })
	go func() {
		s.keepTime(ctx, store.failed())
		s.stop()
		_ = cfg.Listener.Close() // it holds no data
		s.working.Wait()
		s.err = store.close()
		close(s.done)
	}()
	return s, nil
}

// Addr returns the address that nodes join at.
func (s *Server) Addr() string { return s.cfg.Listener.Addr().String() }

// Wait returns once the server has stopped and its directory is free, with any failure of the disk.
func (s *Server) Wait() error {
	<-s.done
	return s.err
}

// Close stops the server, and waits. Its nodes keep their places.
func (s *Server) Close() error {
	s.stop()
	return s.Wait()
}

func (s *Server) heartbeat() time.Duration { return s.cfg.Silence / silentHeartbeats }

func (s *Server) keepTime(ctx context.Context, failed <-chan struct{}) {
	for {
		select {
		case <-time.After(s.heartbeat()):
			s.tracker.heartbeat(ctx)
		case <-failed:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) accept(ctx context.Context) {
	retry := func(err error) bool {
		s.cfg.Logger.Warn("cannot accept a node", "cause", err)
		netserve.Pause(ctx, time.Second)
		return true
	}
	listener, serve := netserve.RankClient.Guard(s.cfg.Listener, s.refusals), func(conn net.Conn) { s.serve(ctx, conn) }
	if err := netserve.AcceptUpTo(ctx, listener, maxConnections, &s.working, serve, retry); err != nil {
		s.cfg.Logger.Warn("cannot accept a node", "cause", err)
	}
}
