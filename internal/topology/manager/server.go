package manager

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/base/endpoint"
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

// lingerTimeout is how long a refused node has to read why.
const lingerTimeout = 2 * time.Second

var errNeedsTLS = errors.New("the manager uses TLS, so a node needs a certificate of its CA")

// serve follows one connection, from its handshake to its end.
func (s *Server) serve(ctx context.Context, conn net.Conn) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	hangUp := func() { _ = conn.Close() } // whatever was to be said has been
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	l, h, err := s.shakeHands(ctx, conn)
	switch {
	case err != nil:
	case !h.Leave:
		err = s.runSession(ctx, l, h)
	default:
		if err = s.tracker.leave(ctx, h); err == nil {
			_ = l.send(reply{}) // failing that, the node asks again
		}
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) {
		s.refuse(l, err)
	}
}

// shakeHands returns a connection even with an error, on which to say what is wrong.
func (s *Server) shakeHands(ctx context.Context, conn net.Conn) (l *jsonConn, h handshake, err error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // failing that, so does the read
	plain := newJSONConn(conn, conn, maxHandshake)
	var secured *tls.Conn
	if s.cfg.TLS != nil {
		if secured, err = s.secure(ctx, conn); err != nil {
			return plain, h, err
		}
		conn = secured
	}
	in := bufio.NewReader(conn)
	l = newJSONConn(conn, in, maxHandshake)
	if first, err := in.Peek(1); err == nil && first[0] != '{' { // a TLS hello has no end of line to wait for
		return l, h, errGarbled
	}
	if err := l.receive(&h, handshakeTimeout); err != nil {
		return l, h, err
	}
	if err = h.check(conn.RemoteAddr()); err == nil && secured != nil {
		err = pki.Covers(secured.ConnectionState().PeerCertificates[0], h.Addr)
	}
	return l, h, err
}

// secure shakes hands. Until ctx ends, it closes conn if the node ceases to be trusted.
func (s *Server) secure(ctx context.Context, conn net.Conn) (*tls.Conn, error) {
	identity := s.cfg.TLS()
	secured := tls.Server(conn, identity.AcceptPeers())
	if err := secured.Handshake(); err != nil {
		if _, isPlain := errors.AsType[tls.RecordHeaderError](err); isPlain {
			return nil, errNeedsTLS
		}
		return nil, err
	}
	chain := secured.ConnectionState().PeerCertificates
	s.working.Go(func() {
		if err := pki.AwaitDistrust(ctx, s.cfg.TLS, identity, chain, x509.ExtKeyUsageClientAuth); err != nil {
			s.cfg.Logger.Warn("closed a node's connection", "from", conn.RemoteAddr(), "cause", pki.Explain(err))
			_ = conn.Close()
		}
	})
	return secured, nil
}

// check refuses an address at which the other nodes could not find this one.
func (h handshake) check(from net.Addr) error {
	if h.Protocol != protocol {
		return fmt.Errorf("the node speaks %.40q, and the manager %q", h.Protocol, protocol)
	}
	if err := checkAddr(h.Addr); err != nil {
		return err
	}
	if endpoint.OnLoopback(h.Addr) && !endpoint.OnLoopback(from.String()) {
		return fmt.Errorf("the node comes from %s, but listens only on %q, where no other machine can reach it", from, h.Addr)
	}
	return nil
}

func checkAddr(addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if number, parseErr := strconv.ParseUint(port, 10, 16); err != nil || parseErr != nil || number == 0 {
		return fmt.Errorf("the address %.100q is not HOST:PORT, with a port from 1 to 65535", addr)
	}
	return nil
}

func (s *Server) refuse(l *jsonConn, cause error) {
	r := reply{Refusal: pki.Explain(cause), Taken: errors.Is(cause, wiring.ErrTaken)}
	op, _ := errors.AsType[*net.OpError](cause)
	passing := op != nil && op.Op == "read" || errors.Is(cause, errUnrecorded) // and no fault of the node
	if r.Retry = passing || errors.Is(cause, errInDoubt); !r.Retry {
		s.refusals.Report(netserve.RemoteHost(l), r.Refusal)
	}
	// To close with input unread would reset the connection, and might lose the reason.
	if l.send(r) == nil && l.SetReadDeadline(time.Now().Add(lingerTimeout)) == nil {
		_, _ = io.Copy(io.Discard, l)
	}
}

// runSession keeps a node told of its view. It returns an error only if the node should hear it.
func (s *Server) runSession(ctx context.Context, l *jsonConn, h handshake) error {
	lasts, end := context.WithCancelCause(ctx)
	defer end(nil)
	node := &session{handshake: h, wake: make(chan struct{}, 1), end: end}
	if err := s.tracker.join(ctx, node); err != nil {
		return err
	}
	defer s.tracker.disconnected(node)

	var unanswered atomic.Bool
	s.working.Go(func() {
		defer end(nil)
		for l.receive(new(struct{}), 0) == nil {
			s.tracker.heard(node)
			unanswered.Store(true)
			node.notify()
		}
	})
	for told := new(wiring.View); lasts.Err() == nil; {
		var r reply
		if v, ok := s.tracker.view(h.Token); ok && !v.Equal(*told) {
			told, r = &v, reply{View: &v, Heartbeat: s.heartbeat()}
		}
		if (unanswered.Swap(false) || r.View != nil) && l.send(r) != nil {
			return nil
		}
		select {
		case <-node.wake:
		case <-lasts.Done():
		}
	}
	if cause := context.Cause(lasts); errors.Is(cause, errReplaced) {
		return cause
	}
	return nil
}
