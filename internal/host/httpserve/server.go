package httpserve

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/host/netserve"
)

const (
	defaultMaxConns = 1 << 14
	// DefaultMaxHeaderBytes bounds a request's headers, unless the Config does.
	DefaultMaxHeaderBytes = 32 << 10

	headerTimeout = 10 * time.Second
	bodyTimeout   = time.Minute // counted from the start of the request
	idleTimeout   = 5 * time.Minute
	// A client has writeTimeout to take each writePiece of a reply. No reply has a
	// limit as a whole, since a watch has no end.
	writeTimeout = time.Minute
	writePiece   = 64 << 10
)

// Config adjusts a Server. The zero value is ready to use.
type Config struct {
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// Rank defaults to [netserve.RankClient].
	Rank     netserve.Rank
	Browsers Browsers
	// HTTP2, unless nil, is given the connections that do not begin as HTTP/1 does.
	HTTP2 func(net.Conn)

	// MaxConns bounds the open HTTP/1 connections. The default is 16,384.
	MaxConns int
	// MaxHeaderBytes defaults to [DefaultMaxHeaderBytes].
	MaxHeaderBytes int
	// Timeout, unless zero, bounds each whole request, each whole reply, and the
	// wait between them. It is for routes that never stream.
	Timeout time.Duration
}

// A Server is an HTTP server with bounds on what its clients can hold.
type Server struct {
	cfg   Config
	http  http.Server
	conns *netserve.Handoff
	open  atomic.Int64

	accepting     context.Context // ends when Shutdown begins
	stopAccepting context.CancelFunc
	serving       sync.WaitGroup
}

// New returns a server of routes. The caller must call Shutdown.
func New(routes http.Handler, cfg Config) *Server {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.Rank = cmp.Or(cfg.Rank, netserve.RankClient)
	cfg.MaxConns = cmp.Or(cfg.MaxConns, defaultMaxConns)
	s := &Server{cfg: cfg}
	s.accepting, s.stopAccepting = context.WithCancel(context.Background())
	s.conns = netserve.NewHandoff(s.accepting, &net.TCPAddr{})
	s.http = http.Server{
		Handler:           cfg.Browsers.guard(routes),
		MaxHeaderBytes:    cmp.Or(cfg.MaxHeaderBytes, DefaultMaxHeaderBytes),
		ReadHeaderTimeout: cmp.Or(cfg.Timeout, headerTimeout),
		ReadTimeout:       cmp.Or(cfg.Timeout, bodyTimeout),
		IdleTimeout:       cmp.Or(cfg.Timeout, idleTimeout),
		WriteTimeout:      cfg.Timeout,
		ErrorLog:          slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				s.open.Add(-1)
			}
		},
	}
	s.serving.Go(func() { _ = s.http.Serve(s.conns) }) // a handoff fails only by closing
	return s
}

// ServePage serves a loopback listener until ctx ends, and then closes that. It
// admits no other origin, and no name but localhost.
func ServePage(ctx context.Context, l net.Listener, page http.Handler) error {
	s := New(page, Config{Browsers: Browsers{Fixed: true}})
	defer s.Shutdown(ctx)
	defer context.AfterFunc(ctx, s.stopAccepting)()
	return s.Serve(l)
}

// Shutdown lets the requests in progress finish until ctx ends, and then cuts them off.
func (s *Server) Shutdown(ctx context.Context) {
	s.stopAccepting()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // it can only fail to close the handoff
	}
	s.serving.Wait()
}

func (s *Server) take(conn net.Conn) {
	if s.open.Add(1) > int64(s.cfg.MaxConns) {
		s.open.Add(-1)
		_ = conn.Close()
		return
	}
	s.conns.Give(httpConn{conn, s.cfg.Timeout == 0})
}

type httpConn struct {
	net.Conn
	paced bool // each piece of a write has a deadline of its own
}

type connKey struct{}

// connOf returns the connection that r came by.
func connOf(r *http.Request) net.Conn {
	return netserve.Accepted(r.Context().Value(connKey{}).(httpConn).Conn)
}

// CloseWrite lets net/http end a refusal cleanly while the client is still sending.
func (c httpConn) CloseWrite() error {
	if half, ok := netserve.Accepted(c.Conn).(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c httpConn) Write(p []byte) (written int, err error) {
	if !c.paced {
		return c.Conn.Write(p)
	}
	for piece := range slices.Chunk(p, writePiece) {
		_ = c.SetWriteDeadline(time.Now().Add(writeTimeout)) // a closed connection fails its write
		n, err := c.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
